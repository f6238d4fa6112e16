"""The 3D view in the browser."""

import contextlib
import html
import io
import ipaddress
import math
import socket
import threading
from typing import Any, Self
from urllib.parse import urlsplit

import numpy as np
import viser
from numpy.typing import NDArray

from pyptk import ops
from pyptk.data.thinning import bulk, spacing
from pyptk.errors import UsageError
from pyptk.viz import colors, raster
from pyptk.viz.exhibit import Exhibit
from pyptk.viz.pictures import number

_WIDTH = 10.0
"""Of the cloud in the scene, which is what viser's controls are made for."""
_SUN = np.array([-0.55, -0.3, 0.78], np.float32)
_POLICY_VIOLATION = 1008


class _Server(viser.ViserServer):
    """Browsers let any site open a WebSocket to this machine, and viser would send it the points."""

    def __init__(self, host: str, port: int) -> None:
        with contextlib.redirect_stdout(io.StringIO()):
            super().__init__(host, port, verbose=False)
        self._websock_server.on_client_connect(self._admit)

    async def _admit(self, client: Any) -> None:
        connection = self._websock_server._live_connections[client.client_id]
        assert connection.request
        asked, origin = (", ".join(connection.request.headers.get_all(name)) for name in ("Host", "Origin"))
        # A site can also make its own name lead here.
        rebound = is_loopback(self.get_host()) and not is_loopback(urlsplit(f"//{asked}").hostname or "")
        if rebound or origin.partition("://")[2] != asked:
            await connection.close(_POLICY_VIOLATION, "Open the address that ptk view printed.")

    def request_share_url(self, verbose: bool = True) -> None:
        """Never through viser's public relay."""


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def check_address(host: str, port: int) -> None:
    """viser takes the next port if one is in use, and would wait for ever on a wrong host."""
    if not 0 <= port < 65000:
        raise UsageError(f"--port must be below 65000, not {port}.")
    try:
        socket.create_server((host, 0), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except (OSError, UnicodeError) as error:
        raise UsageError(f"--host {host} is not an address of this machine. 0.0.0.0 stands for all of them.") from error


class Viewer:
    """Serves the exhibit at `url` until it is closed. hidden: the names of the legend's entries that start off."""

    def __init__(self, exhibit: Exhibit, coloring: str, hidden: set[str], host: str, port: int) -> None:
        self._exhibit, self._hidden, self._lock = exhibit, hidden, threading.Lock()
        low, high = bulk(exhibit.points)
        points = (exhibit.points - (low + high) / 2) * np.float32(_WIDTH / ((high - low).max() or 1))
        flat = points.shape[1] == 2
        self._points = np.pad(points, ((0, 0), (0, flat)))
        self._light = np.ones((len(points), 1), np.float32) if flat else _sunlight(self._points)
        self._size = min(1.3 * spacing(points) or _WIDTH, _WIDTH / 40)
        self._nodes: list[Any] = []
        self._legend: list[Any] = []

        self._server = server = _Server(host, port)
        name = {"0.0.0.0": socket.gethostname(), "::": socket.gethostname()}.get(host, host)
        self.url = f"http://{f'[{name}]' if ':' in name else name}:{server.get_port()}"
        server.scene.configure_environment_map(None)
        server.scene.configure_default_lights(False, False)
        self._aim(0 if flat else raster.TURN, math.radians(89.9) if flat else raster.TILT)

        gui = server.gui
        gui.configure_theme(control_layout="fixed", control_width="medium", show_logo=False, show_share_button=False)
        gui.set_panel_label("ptk view")
        gui.add_html(_block(f"<b>{html.escape(_inert(exhibit.title))}</b><br>{exhibit.size}"))
        self._choice = gui.add_dropdown("Colour by", list(exhibit.colorings), initial_value=coloring)
        self._scale = gui.add_slider("Point size", 0.25, 4, 0.05, 1, marks=())
        self._choice.on_update(lambda _: self._show())
        self._scale.on_update(lambda _: self._resize())
        self._show()

    def close(self) -> None:
        with contextlib.redirect_stdout(io.StringIO()):
            self._server.stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Viewer({self.url})"

    def _aim(self, turn: float, tilt: float) -> None:
        camera = self._server.initial_camera
        away = np.array([math.sin(turn) * math.cos(tilt), math.cos(turn) * math.cos(tilt), -math.sin(tilt)])
        camera.position, camera.look_at, camera.fov = -2.05 * _WIDTH * away, (0, 0, 0), math.radians(35)

    def _show(self) -> None:
        """One node for each entry of the legend. A colouring that has none keeps those of the classes."""
        with self._lock:
            ways, server = self._exhibit.colorings, self._server
            coloring = ways[self._choice.value]()
            grouped = coloring if coloring.keys else self._exhibit.grouping()
            for old in (*self._nodes, *self._legend):
                old.remove()
            self._nodes, self._legend = [], []
            if coloring.span:
                self._legend.append(server.gui.add_html(_ramp(*coloring.span)))
            shaded = (coloring.colors * self._light).astype(np.uint8)
            swatches = []
            for place, key in enumerate(grouped.keys if grouped else [colors.NO_VALUE]):
                rows = np.flatnonzero(grouped.groups == place) if grouped else slice(None)
                node = server.scene.add_point_cloud(
                    f"/points-{place}",
                    self._points[rows],
                    shaded[rows],
                    point_size=self._size * self._scale.value,
                    point_shape="rounded",
                    precision="float32",
                    point_shading="flat",
                    visible=key.name not in self._hidden,
                )
                self._nodes.append(node)
                if grouped:
                    swatches.append(self._add_switch(key, node, colored=grouped is coloring))
            self._legend.append(server.gui.add_html(f"<style>{''.join(swatches)}</style>"))

    def _add_switch(self, key: colors.Key, node: Any, *, colored: bool) -> str:
        """Returns the style that puts its colour before its name."""
        box = self._server.gui.add_checkbox(_inert(key.name), node.visible)

        @box.on_update
        def _(event: object) -> None:
            with self._lock:
                (self._hidden.discard if box.value else self._hidden.add)(key.name)
                if node in self._nodes:
                    node.visible = box.value

        self._legend.append(box)
        label = f'label[for="{box._impl.uuid}"]'
        swatch = f"content:'';display:inline-block;width:1em;height:1em;margin:0 .6em -.15em 0;background:{key.color}"
        return f"div:has(> p > {label}){{width:85% !important}}" + f"{label}::before{{{swatch}}}" * colored

    def _resize(self) -> None:
        with self._lock:
            for node in self._nodes:
                node.point_size = self._size * self._scale.value


def _sunlight(points: NDArray[np.float32]) -> NDArray[np.float32]:
    """(N, 1). viser draws points unlit, and one class would be one flat patch."""
    return np.asarray(0.5 + 0.55 * np.abs(ops.estimate_normals(points, 10) @ _SUN)).clip(0, 1)[:, None]


def _ramp(low: float, high: float) -> str:
    bar = f'<div style="height:1em;background:linear-gradient(90deg,{",".join(colors.RAMP)})"></div>'
    return _block(f'{bar}{number(low)}<span style="float:right">{number(high)}</span>')


def _block(markup: str) -> str:
    return f'<div style="padding:.2em .8em .8em;font-size:.85em;overflow-wrap:anywhere">{markup}</div>'


def _inert(name: str) -> str:
    """A file's name need not be valid Unicode."""
    return name.encode(errors="replace").decode()
