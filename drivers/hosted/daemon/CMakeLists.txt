# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
add_executable(softhcad
  core/call.c core/directory.c core/event_fd.c core/log.c core/loop.c core/sockaddr.c
  packet/capture.c packet/packet.c
  roce/endpoint.c roce/receive.c roce/transmit.c
  node/addresses.c node/counters.c node/netdev.c node/network.c node/node.c node/numbering.c
  node/roce_if.c node/sysfs.c
  context/channel.c context/job.c context/memlock.c context/owner.c context/pages.c context/segment.c
  context/shared_file.c context/ufile.c
  inject/control.c inject/objects.c inject/rules.c inject/verbs.c inject/work.c
  uverbs/methods.c uverbs/qp.c uverbs/query.c uverbs/uverbs.c uverbs/xrc.c
  mad/agent.c mad/file.c mad/rmpp.c mad/sa.c mad/transfer.c mad/umad.c
  cm/cm.c cm/commands.c cm/connection.c cm/event.c cm/explain.c cm/id.c cm/inject.c
  cm/locate.c cm/mad.c cm/message.c cm/multicast.c cm/ports.c cm/post.c cm/qp_attr.c cm/query.c
  cm/remote.c cm/request.c cm/resolve.c cm/route.c cm/sa.c cm/status.c
  control/control.c control/link.c control/status.c control/status_queues.c
  server/client.c server/daemon.c server/main.c server/server.c)
target_include_directories(softhcad PRIVATE ${IBVERBS_INCLUDE_DIRS})
target_link_libraries(softhcad PRIVATE shca_hosted shca_model PkgConfig::JANSSON PkgConfig::LIBEVENT
  PkgConfig::LIBDEFLATE PkgConfig::LIBNL PkgConfig::ZLIB)
set_target_properties(softhcad PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${SOFTHCA_LIB_DIR})
