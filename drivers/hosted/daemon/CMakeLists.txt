# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
add_executable(softhcad
  addresses.c channel.c client.c control.c counters.c directory.c engine.c job.c log.c main.c
  memlock.c methods.c netdev.c network.c node.c numbering.c pages.c query.c queue_pair.c recent.c segment.c
  server.c status.c status_contexts.c status_queues.c sysfs.c uplink.c user.c uverbs.c xrc.c
  fault/control.c fault/objects.c fault/rules.c fault/verbs.c fault/work.c cm/fault.c
  beacon.c capture.c link.c packet.c cm/post.c
  mad/agent.c mad/file.c mad/rmpp.c mad/sa.c mad/umad.c port.c
  cm/administrator.c
  cm/channel.c cm/cm.c cm/commands.c cm/connection.c cm/explain.c cm/id.c cm/locate.c cm/message.c
  cm/multicast.c cm/ports.c cm/qp_attr.c cm/query.c cm/request.c cm/resolve.c cm/route.c
  cm/capture.c cm/mad.c cm/remote.c cm/sockaddr.c
  roce/endpoint.c roce/receive.c roce/transmit.c)
target_include_directories(softhcad PRIVATE ${IBVERBS_INCLUDE_DIRS})
target_link_libraries(softhcad PRIVATE shca_hosted shca_model PkgConfig::JANSSON PkgConfig::LIBEVENT
  PkgConfig::LIBDEFLATE PkgConfig::LIBNL PkgConfig::ZLIB)
set_target_properties(softhcad PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${SOFTHCA_LIB_DIR})
