"""An actor written from docs/protocol.md alone. It doubles arrays of bytes."""

import json
import os
import sys
import threading
import time

import msgpack
import zmq

ticket = json.loads(sys.stdin.readline())
threading.Thread(target=lambda: (sys.stdin.read(), os._exit(0)), daemon=True).start()

socket = zmq.Context().socket(zmq.DEALER)
socket.curve_serverkey = ticket["supervisor"]["public_key"].encode()
socket.curve_publickey = ticket["key"]["public"].encode()
socket.curve_secretkey = ticket["key"]["secret"].encode()
socket.immediate = True
socket.connect(ticket["supervisor"]["endpoint"])
session, last_id, next_beat = "", 0, 0.0


def send(kind, name, body, *arrays, id=0):
    envelope = {"v": 1, "kind": kind, "type": name, "id": id, "session": session, "body": body}
    socket.send_multipart([msgpack.packb(envelope), *arrays])


while True:
    if (now := time.monotonic()) >= next_beat:
        next_beat = now + 0.25
        if session:
            send("event", "Heartbeat", {"clock_s": now, "state": {}})
        else:
            about = {"role": ticket["role"], "version": sys.argv[1], "pid": os.getpid()}
            send("event", "Hello", {**about, "clock_s": now})
    if not socket.poll(50):
        continue
    header, *arrays = socket.recv_multipart()
    message = msgpack.unpackb(header)
    if message["type"] == "Welcome":
        session = message["session"]
    elif message["type"] in ("Rejected", "Forgotten"):
        sys.exit(1)
    elif message["kind"] == "request":
        expired = time.monotonic() > (message.get("expires_s") or float("inf"))
        if message["session"] != session or message["id"] <= last_id or expired:
            send("failure", "Failure", {"cause": "refused", "message": "stale"}, id=message["id"])
            continue
        last_id = message["id"]
        send("ack", "Ack", {}, id=last_id)
        if message["type"] in ("Start", "MakeSafe"):
            send("reply", "Report", {"state": {}}, id=last_id)
        else:
            doubled = bytes(2 * value for value in arrays[0])
            body = {"arrays": {"doubled": message["body"]["pixels"]}}
            send("reply", "Parcel", body, doubled, id=last_id)
