# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Many nodes at once."""

from cluster import LAST_PING, RPING, Case
from conversation import Local, has_succeeded, listeners
from harness import DEVICE, wait_for

NODES = 64
MAX_NODES = 1024


class Scale(Case):
    def test_ring(self):
        """All servers have the same port, and each has one client, on the node before it."""
        self.start_daemon()
        nodes = [f"node{i} --address 10.0.0.{i + 1}" for i in range(NODES)]
        show = f"echo $(cat {DEVICE}/node_guid {DEVICE}/ports/1/lid)"
        servers = [self.launch(node, f"sh -c '{show}; {RPING} -s; read -r _'") for node in nodes]
        identities = [self.read_line(server).split() for server in servers]
        for values in zip(*identities):
            self.assertEqual(len(set(values)), NODES)

        wait_for(lambda: len(listeners(self.status())) == NODES, "the servers to listen")
        clients = [Local(self, self.launch(nodes[i - 1], f"{RPING} -c -a 10.0.0.{i + 1}"))
                   for i in range(NODES)]
        for client in clients:
            status, output = client.result()
            self.assertTrue(has_succeeded(status, output), output)
            self.assertIn(LAST_PING, output)
        for server in servers:
            self.assertIn(LAST_PING, self.finish(server, stdin="\n").stdout)
        self.assertGreaterEqual(self.sent_bytes(), NODES * 2 * 5 * 100)

    def test_limit(self):
        self.start_daemon()
        self.finish(self.start([
            "sh", "-ec", f'for i in $(seq {MAX_NODES}); do "$0" env --node n$i; done >/dev/null',
            self.softhca]))
        self.assertIn(f"no room for the node more, as it has had {MAX_NODES} nodes",
                      self.refusal("--node", "more"))
        self.assertIn("PORT_ACTIVE", self.on(f"n{MAX_NODES}", "ibv_devinfo"))
