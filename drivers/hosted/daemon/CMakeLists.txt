# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
add_executable(softhcad
  addresses.c beacon.c capture.c channel.c client.c control.c counters.c directory.c engine.c job.c
  link.c log.c main.c memlock.c methods.c netdev.c network.c node.c numbering.c packet.c pages.c
  port.c query.c queue_pair.c recent.c segment.c server.c status.c status_contexts.c
  status_queues.c sysfs.c uplink.c user.c uverbs.c xrc.c
  cm/administrator.c cm/capture.c cm/channel.c cm/cm.c cm/commands.c cm/connection.c cm/explain.c
  cm/fault.c cm/id.c cm/locate.c cm/mad.c cm/message.c cm/multicast.c cm/ports.c cm/post.c
  cm/qp_attr.c cm/query.c cm/remote.c cm/request.c cm/resolve.c cm/route.c cm/sockaddr.c
  cm/status.c
  fault/control.c fault/objects.c fault/rules.c fault/verbs.c fault/work.c
  mad/agent.c mad/file.c mad/rmpp.c mad/sa.c mad/umad.c
  roce/endpoint.c roce/receive.c roce/transmit.c)
target_include_directories(softhcad PRIVATE ${IBVERBS_INCLUDE_DIRS})
target_link_libraries(softhcad PRIVATE shca_hosted shca_model PkgConfig::JANSSON PkgConfig::LIBEVENT
  PkgConfig::LIBDEFLATE PkgConfig::LIBNL PkgConfig::ZLIB)
set_target_properties(softhcad PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${SOFTHCA_LIB_DIR})
