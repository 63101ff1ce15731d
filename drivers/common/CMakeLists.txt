# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
add_library(shca_model STATIC
  access.c arena.c chaos.c context.c cq.c detour.c diagnose.c diagnose_key.c direct.c explain.c
  fabric.c fast_mr.c key_rights.c readers.c inject.c inspect.c key.c mr.c multicast.c qp.c qp_modify.c
  receiver.c report.c route.c rq.c send_queue.c sender.c staging.c xrc.c
  qos/arbiter.c qos/congestion.c qos/congestion_agent.c qos/lanes.c qos/pace.c qos/receive_map.c
  qos/turns.c
  remote/assembly.c remote/gateway.c remote/intake.c remote/send_window.c
  subnet/agent.c subnet/datagram.c subnet/directed.c subnet/link.c subnet/partition.c subnet/pma.c
  subnet/sma.c subnet/sma_port.c subnet/sma_switch.c subnet/sma_tables.c subnet/switch.c
  subnet/trap.c
  wire/answerer.c wire/cable.c wire/crossbar.c wire/frame.c wire/inbox.c wire/pipe.c
  wire/pipeline.c wire/transit.c
  ../../transport/cq.c ../../transport/headers.c ../../transport/memory.c ../../transport/mw.c
  ../../transport/names.c ../../transport/objections.c ../../transport/requester.c
  ../../transport/responder.c ../../transport/rq.c
  ../../util/agenda.c ../../util/ranges.c ../../util/table.c ../../util/text.c
  ../../util/user/restartable.c)
