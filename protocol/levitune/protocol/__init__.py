"""Messages, their msgpack encoding, sockets and keys."""
