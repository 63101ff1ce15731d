# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
add_library(shca_provider MODULE
  ah.c command.c context.c cq.c direct.c idle.c link.c mr.c peer.c poll.c post_send.c qp.c rq.c
  segments.c
  ../../transport/cq.c ../../transport/cq_consumer.c ../../transport/memory.c
  ../../transport/requester.c ../../transport/responder.c ../../transport/rq.c
  ../../util/table.c)
target_link_libraries(shca_provider PRIVATE PkgConfig::IBVERBS)
target_link_options(shca_provider PRIVATE LINKER:--no-undefined)

# Link-time optimisation folds the transport and its key lookups into the posting thread's path.
set_target_properties(shca_provider PROPERTIES
  OUTPUT_NAME softhca-rdmav34
  LIBRARY_OUTPUT_DIRECTORY ${SOFTHCA_LIB_DIR}
  INTERPROCEDURAL_OPTIMIZATION ON)
