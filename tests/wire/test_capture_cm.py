# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""rdma_cm's messages within a fabric, as tshark reads them from a capture."""

import subprocess

import test_capture
from conversation import Local, converse
from harness import TIMEOUT

REQ, REJ, REP, RTU, DREQ, DREP, SIDR_REQ, SIDR_REP = 0x10, *range(0x12, 0x19)
FIELDS = """mad.attributeid deth.q_key deth.srcqp bth.destqp cm.req cm.req.localqpn
    cm.req.serviceid.dport cm.req.ip_cm.dip4 cm.rej.reason cm.rep.remotecommid
    cm.rep.localqpn cm.rep.startpsn""".split()


class Messages(test_capture.Case):
    def converse(self, server, client):
        converse(Local(self, self.on("b", *server.split())),
                 lambda: Local(self, self.on("a", *client.split())))

    def messages(self):
        output = subprocess.run(
            ["tshark", "-n", "-r", self.file, "-Y", "infiniband.mad.mgmtclass == 7", "-T", "fields",
             *(word for field in FIELDS for word in ("-e", f"infiniband.{field}"))],
            env={**self.env, "HOME": str(self.scratch)}, capture_output=True, text=True,
            timeout=TIMEOUT, check=True).stdout
        rows = [dict(zip(FIELDS, line.split("\t"))) for line in output.splitlines()]
        return {int(row["mad.attributeid"], 0): row for row in rows}

    def check(self, link_layer):
        self.env["SOFTHCA_LINK_LAYER"] = link_layer
        self.start_daemon()
        capture = self.capture()
        self.finish(self.on("a", *"rping -c -a 127.0.0.1".split()), None)
        self.converse("rping -s -p 4242 -C 1", "rping -c -p 4242 -C 1 -a 127.0.0.1")
        self.converse("udaddy -C 0", "udaddy -C 0 -s 127.0.0.1")
        self.interrupt(capture)

        messages = self.messages()
        self.assertEqual(set(messages), {REQ, REJ, REP, RTU, DREQ, DREP, SIDR_REQ, SIDR_REP})
        for row in messages.values():
            self.assertEqual([int(row[name], 0) for name in FIELDS[1:4]], [0x80010000, 1, 1])
        request, reply = messages[REQ], messages[REP]
        self.assertEqual(int(messages[REJ]["cm.rej.reason"], 0), 8)
        self.assertEqual(int(request["cm.req.serviceid.dport"], 0), 4242)
        self.assertEqual(request["cm.req.ip_cm.dip4"], "127.0.0.1")
        self.assertEqual(reply["cm.rep.remotecommid"], request["cm.req"])
        first_packets = {int(packet["bth.destqp"], 0): int(packet["bth.psn"], 0)
                         for packet in reversed(self.decode()) if packet["bth.opcode"] == "4"}
        self.assertEqual(first_packets[int(reply["cm.rep.localqpn"], 0)],
                         int(reply["cm.rep.startpsn"], 0))
        self.assertIn(int(request["cm.req.localqpn"], 0), first_packets)
        for packet in test_capture.records(self.file):
            self.assertTrue(test_capture.icrc_is_right(packet, link_layer == "ethernet"))

    def test_infiniband(self):
        self.check("infiniband")

    def test_ethernet(self):
        self.check("ethernet")
