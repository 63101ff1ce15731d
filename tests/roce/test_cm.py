# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""rdma_cm between hosts, message by message. The test's own namespace is the other host."""

import json

import hosts
import puppet
from cm_peer import TCP_SPACE, UDP_SPACE, Peer, gid, ip_header
from harness import wait_for

PORT = 7471
PUPPET_QPN = 0x123456
NEVER_MS = 1_000_000
TIMED_OUT = -110
BY_SOURCE, IN_ALL = 512, 2048
TIMEOUT, NO_SERVICE, STALE, BAD_MTU, CONSUMER = 4, 8, 10, 26, 28


class Case(hosts.Case):
    def setUp(self):
        super().setUp()
        self.ip("link", "add", "to-b", "type", "veth", "peer", "eth0", "netns", self.b.pid)
        self.addCleanup(self.ip, "link", "delete", "to-b")
        self.ip("link", "set", "to-b", "up")
        self.b.plug_in(1500)
        self.b.await_carrier()
        self.peer = self.add_peer("10.9.0.1")

    def add_peer(self, address):
        self.ip("address", "add", f"{address}/24", "dev", "to-b")
        peer = Peer(address, self.b.ipv4)
        self.addCleanup(peer.socket.close)
        return peer

    def start_puppet(self, repeat_ms=NEVER_MS):
        self.puppet = puppet.Puppet(
            self.b.run(puppet.PROGRAM, SOFTHCA_CM_TIMEOUT_MS=str(repeat_ms)))

    def counts(self):
        status = json.loads(self.b.softhca("status", "--json"))
        return status["nodes"][0]["adapters"][0]["roce"]["cm"]

    def assert_has(self, message, **fields):
        self.assertEqual({name: message[name] for name in fields}, fields)

    def settle(self):
        """All that was said has arrived, and has had no answer, once this has had one."""
        self.peer.request(0xffffff, PORT + 1)
        self.assert_has(self.peer.hear("REJ"), receiver=0xffffff, reason=NO_SERVICE, subject=0)


class Server(Case):
    def listen(self, repeat_ms=NEVER_MS):
        self.start_puppet(repeat_ms)
        self.puppet.listen(f"tcp 0.0.0.0 {PORT}")

    def ask(self, sender, peer=None, **fields):
        (peer or self.peer).request(sender, PORT, **fields)
        self.puppet.expect("CONNECT_REQUEST 0 peer")

    def connect(self, sender):
        self.ask(sender)
        self.puppet.do("accept")
        ids = {"sender": sender, "receiver": self.peer.hear("REP")["sender"]}
        self.peer.say("RTU", **ids)
        self.puppet.expect("ESTABLISHED 0")
        return ids

    def test_each_message_twice(self):
        self.listen()
        offer = dict(qpn=77, psn=88, mtu=2, timeout=14, retry=4, rnr=3, responder=9, initiator=8)
        self.ask(1, **offer)
        self.peer.request(1, PORT, **offer)
        self.assert_has(self.peer.hear("MRA"), receiver=1, transaction=1, subject=0)
        self.puppet.do("accept")
        reply = self.peer.hear("REP")
        self.assert_has(reply, receiver=1, transaction=1, qpn=PUPPET_QPN, responder=3, initiator=2,
                        rnr=5, data=b"puppet")
        self.puppet.do("attributes")
        self.puppet.expect(f"qpn 77 mtu 512 rq_psn {reply['psn']} sq_psn 88 timeout 14 retry 4 "
                           "rnr 3 reads 2")
        ids = {"sender": 1, "receiver": reply["sender"]}
        for _ in range(2):
            self.peer.request(1, PORT, **offer)
            self.peer.say("RTU", **ids)
        self.puppet.expect("ESTABLISHED 0")
        for _ in range(2):
            self.peer.say("DREQ", **ids, qpn=PUPPET_QPN, transaction=5)
        self.puppet.expect("DISCONNECTED 0")
        self.settle()
        self.puppet.do("disconnect")
        self.assert_has(self.peer.hear("DREP"), receiver=1, transaction=5)
        self.peer.say("DREQ", **ids, qpn=PUPPET_QPN)
        self.peer.hear("DREP")
        self.puppet.expect("TIMEWAIT_EXIT 0")

    def test_reply_is_repeated_and_given_up(self):
        self.listen(repeat_ms=1)
        self.ask(1)
        self.puppet.do("accept")
        self.puppet.expect(f"UNREACHABLE {TIMED_OUT}")
        for _ in range(16):
            self.peer.hear("REP")
        self.peer.request(1, PORT)
        self.settle()
        self.assertEqual(self.counts()["repeated"], 15)

    def test_rejects(self):
        self.listen()
        self.ask(1)
        self.puppet.do("reject")
        for _ in range(2):
            self.assert_has(self.peer.hear("REJ"), receiver=1, reason=CONSUMER, subject=0,
                            data=b"puppet")
            self.peer.request(1, PORT)
        self.peer.hear("REJ")
        self.puppet.listen(f"tcp 127.0.0.1 {PORT + 2}")
        for reason, port, fields in (
                (BAD_MTU, PORT, {"mtu": 4}), (CONSUMER, PORT + 2, {}),
                (CONSUMER, PORT, {"data": ip_header("10.9.0.3", self.b.ipv4)}),
                (CONSUMER, PORT, {"data": ip_header("10.9.0.1", "127.0.0.1")}),
                (CONSUMER, PORT, {"data": b"\xff"}), (CONSUMER, PORT, {"transport": 1})):
            self.peer.request(2, port, **fields)
            self.assert_has(self.peer.hear("REJ"), receiver=2, reason=reason)

    def test_client_gives_up(self):
        self.listen()
        self.ask(1)
        self.puppet.do("accept")
        self.peer.hear("REP")
        self.peer.say("REJ", sender=1, reason=TIMEOUT, subject=2)
        self.puppet.expect(f"REJECTED {TIMEOUT}")

    def test_stale_connection(self):
        self.listen()
        ids = self.connect(1)
        self.peer.request(2, PORT, qpn=1)
        self.assert_has(self.peer.hear("REJ"), receiver=2, reason=STALE)
        self.assert_has(self.peer.hear("DREQ"), receiver=1, qpn=1)
        self.peer.say("DREP", **ids)
        self.puppet.expect("DISCONNECTED 0")
        self.puppet.expect("TIMEWAIT_EXIT 0")
        self.ask(3, qpn=1)
        self.assertEqual(self.counts()["stale"], 1)

    def test_only_its_peer_counts(self):
        self.listen()
        ids = self.connect(1)
        other = self.add_peer("10.9.0.3")
        other.say("REJ", **ids, reason=CONSUMER)
        other.say("DREQ", **ids, qpn=PUPPET_QPN)
        other.hear("DREP")
        self.peer.say("DREQ", **ids, qpn=PUPPET_QPN + 1)
        self.peer.say("REJ", **{**ids, "sender": 2}, reason=CONSUMER)
        self.peer.say("SIDR_REP", receiver=ids["receiver"])
        self.settle()
        self.assertEqual(self.counts()["unexpected"], 5)
        self.ask(1, other)

    def test_malformed_messages(self):
        self.listen()
        spoilt = [{"version": 2}, {"class_": 4}, {"class_version": 1}, {"method": 1},
                  {"attribute": 0x19}, {"attribute": 0xf}, {"mtu": 0}, {"mtu": 6},
                  {"transport": 2}, {"transport": 3}, {"pkey": 0x8001},
                  {"sgid": gid("10.9.0.3")}, {"dgid": gid("10.9.0.3")}]
        for fields in spoilt:
            self.peer.request(1, PORT, **fields)
        self.peer.request(0, PORT)
        self.peer.say("REJ", sender=1, receiver=1, reason=0)
        self.peer.say("MRA", sender=1, receiver=1, subject=3)
        self.peer.say("DREQ", sender=1)
        self.settle()
        self.assert_has(self.counts(), malformed=len(spoilt) + 4, received=1)
        self.assertEqual(self.b.errors()["rx_bad_mad"], len(spoilt) + 4)

    def test_half_open_connections_are_bounded(self):
        self.listen()
        peers = [self.add_peer(f"10.9.0.{10 + i}") for i in range(IN_ALL // BY_SOURCE)]
        for count, peer in enumerate(peers, 1):
            for sender in range(1, BY_SOURCE + 1):
                self.ask(sender, peer)
            peer.request(BY_SOURCE + 1, PORT)
            wait_for(lambda: self.counts()["turned_away"] == count, "one to be turned away")
        self.peer.request(1, PORT)
        self.settle()
        self.assertEqual(self.counts()["turned_away"], len(peers) + 1)
        self.puppet.do("reject")
        peers[-1].hear("REJ")
        self.connect(1)
        self.ask(2)

    def test_datagram_service(self):
        self.start_puppet()
        self.puppet.listen(f"udp {self.b.ipv4} {PORT}")

        def ask(port):
            self.peer.say("SIDR_REQ", ip_header("10.9.0.1", self.b.ipv4) + b"peer", sender=port,
                          pkey=0xffff, service=UDP_SPACE | port)

        ask(PORT + 1)
        self.assert_has(self.peer.hear("SIDR_REP"), receiver=PORT + 1, status=1)
        ask(PORT)
        self.puppet.expect("CONNECT_REQUEST 0 peer")
        self.puppet.do("accept")
        for _ in range(2):
            self.assert_has(self.peer.hear("SIDR_REP"), receiver=PORT, status=0, qpn=PUPPET_QPN,
                            qkey=0x01234567, service=UDP_SPACE | PORT, data=b"puppet")
            ask(PORT)


class Client(Case):
    def call(self, peer=None):
        peer = peer or self.peer
        self.puppet.do(f"call tcp {peer.address} {PORT}")
        return peer.hear("REQ")

    def connect(self, sender):
        ids = {"sender": sender, "receiver": self.call()["sender"]}
        self.peer.say("REP", b"peer", **ids, qpn=77)
        self.puppet.expect("CONNECT_RESPONSE 0 peer")
        return ids

    def test_each_message_twice(self):
        self.start_puppet()
        request = self.call()
        self.assert_has(request, service=TCP_SPACE | PORT, qpn=PUPPET_QPN, responder=3, initiator=2,
                        retry=6, rnr=5, mtu=3, pkey=0xffff, transport=0, timeout=17,
                        sgid=gid(self.b.ipv4), dgid=gid("10.9.0.1"))
        self.assertEqual(request["data"][4:], ip_header(self.b.ipv4, "10.9.0.1")[4:] + b"puppet")
        reply = dict(sender=1, receiver=request["sender"], qpn=77, psn=88, responder=1, rnr=3)
        for _ in range(2):
            self.peer.say("REP", b"peer", **reply)
        self.puppet.expect("CONNECT_RESPONSE 0 peer")
        self.assert_has(self.peer.hear("MRA"), receiver=1, subject=1)
        self.puppet.do("attributes")
        self.puppet.expect(f"qpn 77 mtu 1024 rq_psn {request['psn']} sq_psn 88 timeout 17 retry 6 "
                           "rnr 3 reads 1")
        self.puppet.do("establish")
        self.assert_has(self.peer.hear("RTU"), receiver=1, transaction=request["transaction"])
        self.peer.say("REP", **reply)
        self.peer.hear("RTU")
        self.puppet.do("disconnect")
        self.assert_has(self.peer.hear("DREQ"), receiver=1, qpn=77)
        for _ in range(2):
            self.peer.say("DREP", sender=1, receiver=request["sender"])
        self.puppet.expect("DISCONNECTED 0")
        self.puppet.expect("TIMEWAIT_EXIT 0")

    def test_rejected(self):
        self.start_puppet()
        self.peer.say("REJ", b"peer", receiver=self.call()["sender"], reason=CONSUMER)
        self.puppet.expect(f"REJECTED {CONSUMER} peer")

    def test_nobody_answers(self):
        self.start_puppet(repeat_ms=1)
        first = self.call()
        self.puppet.expect(f"UNREACHABLE {TIMED_OUT}")
        self.assertEqual([self.peer.hear("REQ") for _ in range(15)], [first] * 15)
        self.settle()
        self.puppet.do(f"call udp 10.9.0.99 {PORT}")
        self.puppet.expect(f"UNREACHABLE {TIMED_OUT}")

    def test_death_is_announced(self):
        """The daemon has nothing else to stay for."""
        self.start_puppet()
        self.connect(1)
        self.puppet.do("establish")
        self.peer.hear("RTU")
        self.puppet.process.kill()
        self.assert_has(self.peer.hear("DREQ"), receiver=1)

        self.start_puppet()
        request = self.call()
        self.puppet.process.kill()
        self.assert_has(self.peer.hear("REJ"), sender=request["sender"], reason=TIMEOUT,
                        guid=request["guid"])

    def test_death_is_announced_on_a_delayed_link(self):
        self.start_puppet()
        self.connect(1)
        self.puppet.do("establish")
        self.peer.hear("RTU")
        self.b.softhca("link", "default", "--delay", "500ms")
        self.puppet.process.kill()
        self.assert_has(self.peer.hear("DREQ"), receiver=1)

    def test_stale_reply(self):
        self.start_puppet()
        self.connect(1)
        self.puppet.do("establish")
        self.peer.hear("RTU")
        self.peer.say("REP", sender=2, receiver=self.call()["sender"], qpn=77)
        self.assert_has(self.peer.hear("REJ"), receiver=2, reason=STALE, subject=1)
        self.assert_has(self.peer.hear("DREQ"), receiver=1)

    def test_routes(self):
        far = self.add_peer("10.8.0.1")
        self.start_puppet()
        self.b.shell("""ip link add eth1 up type veth peer eth2
                        ip address add 10.7.0.2/24 dev eth1""")
        for address in "10.8.0.1", "10.7.0.1", "10.7.0.2", "fd08::1":
            self.puppet.do(f"call tcp {address} {PORT}")
            self.puppet.expect("ADDR_ERROR -101")
        self.b.shell("ip route add 10.8.0.0/24 via 10.9.0.1")
        self.assert_has(self.call(far), sgid=gid(self.b.ipv4), dgid=gid("10.8.0.1"))
