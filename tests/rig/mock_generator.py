"""Function generators on loopback. Each dialect is spelt out here, apart from the driver."""

import math
import re
import socket
import socketserver
import threading
import time
from contextlib import suppress

IDENTITIES = {
    "33220A": "Agilent Technologies,33220A,MY44000001,2.07-2.06-22-2",
    "33500B": "Keysight Technologies,33522B,MY52000001,5.03-3.15-2.00-58-00",
    "33600A": "Agilent Technologies,33622A,MY53000001,A.02.03-3.15-03-64-02",
    "DG1000Z": "Rigol Technologies,DG1062Z,DG1ZA000001,03.01.12  ",
    "DG4000": "Rigol Technologies,DG4162,DG4E000001,00.01.09",
    "SDG": "Siglent Technologies,SDG1032X,SDG1X000001,1.01.01.33R1B10",
    "AFG3000": "TEKTRONIX,AFG3022C,C000001,SCPI:99.0 FV:1.0.9",
    "AFG1000": "TEKTRONIX,AFG1022,1600001,SCPI:99.0 FV:V1.2.3",
}


def _headers(source, modes, **others):
    names = {
        "FUNC": "shape",
        "FREQ": "hz",
        "VOLT": "vpp",
        "VOLT:OFFS": "offset",
        "VOLT:UNIT": "unit",
    }
    names |= {f"{mode}:STAT": mode for mode in modes.split()} | others.pop("source_headers", {})
    return {source + header: name for header, name in names.items() if name} | {
        header: name for name, header in others.items()
    }


_TEK = {"FUNC": "", "FREQ": "", "VOLT": "", "FUNC:SHAP": "shape", "FREQ:FIX": "hz"}
_TEK |= {"VOLT:AMPL": "vpp", "FREQ:MODE": "mode"}
_TEK_OUTPUT = {"on": "OUTP1:STAT", "load": "OUTP1:IMP"}
_KEYSIGHT = _headers(
    "SOUR1:",
    "AM FM PM FSK BPSK SUM BURS",
    source_headers={"FREQ:MODE": "mode"},
    on="OUTP1",
    load="OUTP1:LOAD",
)
_RIGOL = _headers(":SOUR1:", "MOD SWE BURS", on=":OUTP1:STAT", load=":OUTP1:IMP")
HEADERS = {
    "33220A": _headers("", "AM FM PM FSK SWE BURS", on="OUTP", load="OUTP:LOAD"),
    "33500B": _KEYSIGHT,
    "33600A": _KEYSIGHT,
    "DG1000Z": _RIGOL,
    "DG4000": _RIGOL,
    "AFG3000": _headers("SOUR1:", "AM FM PM FSK BURS", source_headers=_TEK, **_TEK_OUTPUT),
    "AFG1000": _headers(
        "SOUR1:", "AM FM PM FSK BURS", source_headers=_TEK | {"VOLT:UNIT": ""}, **_TEK_OUTPUT
    ),
}
_SIGLENT = {"WVTP": "shape", "FRQ": "hz", "AMP": "vpp", "OFST": "offset", "LOAD": "load"}
_SIGLENT_MODES = {"MDWV": "MOD", "SWWV": "SWE", "BTWV": "BURS"}


class MockGenerator:
    """It starts as someone else left it: on, bursting a square wave with an offset."""

    def __init__(self, family="33500B", on_change=lambda on, hz: None):
        self.family, self.identity, self.on_change = family, IDENTITIES[family], on_change
        self.state = {"on": True, "hz": 1e3, "vpp": 1.0, "load": math.inf, "offset": 0.5}
        self.state |= {"shape": "SQU", "BURS": True, "mode": "CW", "unit": "VPP"}
        self.errors = ['-113,"Undefined header"']
        self.history = []
        """(time, on, hz, vpp) after every change."""
        self.max_vpp_at_50 = 10.0
        self.load_locked = False
        self.mute = False
        """Carry out commands, but answer nothing."""
        self.delay_once = {}
        """Seconds to stall before the first line that matches each pattern."""
        self._connections, self._lock, self._server, self.port = [], threading.Lock(), None, 0
        self.plug_in()

    @property
    def resource(self):
        return f"TCPIP::127.0.0.1::{self.port}::SOCKET"

    @property
    def on(self):
        return self.state["on"]

    def plug_in(self):
        mock = self

        class Handler(socketserver.StreamRequestHandler):
            disable_nagle_algorithm = True

            def handle(self):
                mock._connections.append(self.connection)
                # Commands that have arrived are carried out even if the sender has gone.
                with suppress(OSError):
                    for line in self.rfile:
                        if (reply := mock._receive(line.decode().strip())) and not mock.mute:
                            with suppress(OSError):
                                self.wfile.write(reply.encode() + b"\n")

        class Server(socketserver.ThreadingTCPServer):
            allow_reuse_address = daemon_threads = True

        self._server = Server(("127.0.0.1", self.port), Handler)
        self.port = self._server.server_address[1]
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def hang_up(self):
        for connection in self._connections:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def unplug(self):
        self._server.shutdown()
        self._server.server_close()
        self.hang_up()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.unplug()

    def _receive(self, line):
        for pattern in list(self.delay_once):
            if re.search(pattern, line):
                time.sleep(self.delay_once.pop(pattern, 0))
        with self._lock:
            if line == "*IDN?":
                return self.identity
            return self._siglent(line) if self.family == "SDG" else self._scpi(line)

    def _scpi(self, line):
        header, _, value = line.partition(" ")
        if header.lstrip(":") == "SYST:ERR?":
            return self.errors.pop(0) if self.errors else '+0,"No error"'
        name = HEADERS[self.family].get(header.rstrip("?"))
        if name is None:
            self.errors.append('-113,"Undefined header"')
        elif header.endswith("?"):
            return self._format(self.state.get(name, False))
        else:
            self._set(name, value.removesuffix("VPP") if name == "vpp" else value)
        return None

    def _format(self, value):
        rigol = self.family.startswith("DG")
        if isinstance(value, bool):
            return ("OFF", "ON")[value] if rigol else "01"[value]
        if value == math.inf:
            return "INFINITY" if self.family == "DG4000" else "9.900000E+37"
        if isinstance(value, str):
            return value
        return f"{value:.6E}" if rigol else f"{value:+.13E}"

    def _siglent(self, line):
        header, _, value = line.removeprefix("C1:").partition(" ")
        state, (key, _, value) = self.state, value.rpartition(",")
        if header == "OUTP?":
            load = "HZ" if state["load"] == math.inf else f"{state['load']:g}"
            return f"C1:OUTP {'ON' if state['on'] else 'OFF'},LOAD,{load},PLRT,NOR"
        if header == "BSWV?":
            return (
                f"C1:BSWV WVTP,{state['shape']},FRQ,{state['hz']:.10g}HZ,PERI,{1 / state['hz']:g}S,"
                f"AMP,{state['vpp']:g}V,AMPVRMS,{state['vpp'] / 8**0.5:g}Vrms,"
                f"OFST,{state['offset']:g}V,PHSE,0"
            )
        if mode := _SIGLENT_MODES.get(header.rstrip("?")):
            if header.endswith("?"):
                return f"C1:{header[:-1]} STATE,{'ON' if state.get(mode) else 'OFF'}"
            self._set(mode, value)
        elif header in ("OUTP", "BSWV"):
            self._set(_SIGLENT[key] if key else "on", value)
        return None

    def _set(self, name, text):
        state = self.state
        if name == "load":
            load = math.inf if text == ("HZ" if self.family == "SDG" else "INF") else float(text)
            if not self.load_locked and load != state["load"]:
                state["vpp"] *= 2 if load == math.inf else 0.5
                state["load"] = load
        elif name in ("hz", "vpp", "offset"):
            most_vpp = self.max_vpp_at_50 * (2 if state["load"] == math.inf else 1)
            state[name] = min(float(text), 20e6 if name == "hz" else most_vpp)
            if state[name] != float(text) and self.family.startswith("33"):
                self.errors.append('-222,"Data out of range; value clipped to upper limit"')
        else:
            state[name] = {"ON": True, "OFF": False}.get(text, text)
        self.history.append((time.perf_counter(), state["on"], state["hz"], state["vpp"]))
        self.on_change(state["on"], state["hz"])
