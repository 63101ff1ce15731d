# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
add_library(shca_model STATIC
  access.c arena.c chaos.c context.c cq.c detour.c direct.c fabric.c guests.c inspect.c inject.c mr.c qp.c qp_modify.c
  receiver.c route.c rq.c multicast.c send_queue.c sender.c staging.c xrc.c
  diagnose.c diagnose_key.c explain.c fast_mr.c report.c
  answerer.c cable.c crossbar.c frame.c inbox.c pipe.c pipeline.c transit.c
  qos/arbiter.c qos/congestion.c qos/congestion_agent.c qos/lanes.c qos/pace.c qos/receive_map.c
  qos/turns.c
  subnet/agent.c subnet/datagram.c subnet/directed.c subnet/link.c subnet/partition.c subnet/pma.c
  subnet/sma.c subnet/sma_port.c subnet/sma_switch.c subnet/sma_tables.c subnet/switch.c
  subnet/trap.c
  assembly.c gateway.c intake.c send_window.c
  ../../transport/headers.c
  ../../transport/cq.c ../../transport/memory.c ../../transport/mw.c ../../transport/requester.c
  ../../transport/responder.c ../../transport/rq.c
  ../../util/agenda.c ../../util/ranges.c ../../util/table.c
  ../../transport/names.c ../../transport/objections.c ../../util/text.c)
