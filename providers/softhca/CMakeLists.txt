# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
add_library(shca_provider SHARED
  device.c
  check/buffers.c check/claims.c check/findings.c check/objects.c check/races.c check/receives.c
  check/requests.c check/sends.c
  core/command.c core/cq.c core/log.c core/region.c core/segments.c
  direct/direct.c direct/fast_path.c direct/grant.c direct/peer.c direct/send_queue.c
  direct/write_list.c
  explain/absent.c explain/refusals.c explain/verbs.c
  mailbox/ask.c mailbox/serve.c
  poll/chaos.c poll/orphan.c poll/poll.c poll/staged.c
  verbs/ah.c verbs/context.c verbs/cq.c verbs/cq_ex.c verbs/domain.c verbs/mr.c verbs/mw.c
  verbs/qp.c verbs/rq.c verbs/wr_ex.c verbs/xrc.c
  rdma-core/library.c rdma-core/presence.c rdma-core/register.c rdma-core/release.c
  ../../transport/queue/cq.c ../../transport/queue/cq_consumer.c ../../transport/exec/key.c ../../transport/exec/memory.c ../../transport/exec/mw.c
  ../../transport/exec/request.c ../../transport/exec/respond.c ../../transport/queue/rq.c
  ../../transport/explain/names.c ../../transport/explain/checks.c
  ../../util/ranges.c ../../util/table.c ../../util/text.c ../../util/user/log.c ../../util/user/restartable.c)

# Only libibverbs' headers: linking to it would load a second copy beside a program's own.
target_include_directories(shca_provider PRIVATE ${IBVERBS_INCLUDE_DIRS})
target_link_libraries(shca_provider PRIVATE ${CMAKE_DL_LIBS})
target_link_options(shca_provider PRIVATE LINKER:--no-undefined LINKER:-z,nodelete)

# Link-time optimisation folds the transport and its key lookups into the posting thread's path.
set_target_properties(shca_provider PROPERTIES
  OUTPUT_NAME softhca-provider
  LIBRARY_OUTPUT_DIRECTORY ${SOFTHCA_LIB_DIR}
  INTERPROCEDURAL_OPTIMIZATION ON)

# GCC takes a likely branch to be 90% so, and thus the end of a long chain of checks to be cold.
if(CMAKE_C_COMPILER_ID STREQUAL GNU)
  target_compile_options(shca_provider PRIVATE --param=builtin-expect-probability=99
                         -fno-tree-vectorize)
endif()

add_subdirectory(rdma-core)
