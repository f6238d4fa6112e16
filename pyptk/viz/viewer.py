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
_FIRST_POINTS, _FIRST_SECONDS = 80_000, 2.0
"""Only so many are sent at first, since a slow link or a browser with no GPU takes long over a million."""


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


def _check_address(host: str, port: int) -> None:
    """viser takes the next port if one is in use, and would wait for ever on a wrong host."""
    if not 0 <= port < 65000:
        raise UsageError(f"--port must be below 65000, not {port}.")
    try:
        socket.create_server((host, 0), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except (OSError, UnicodeError) as error:
        raise UsageError(f"--host {host} is not an address of this machine. 0.0.0.0 stands for all of them.") from error


class Viewer:
    """Serves a page at `url` until it is closed. The page can load while what it will show is still being read."""

    def __init__(self, host: str, port: int) -> None:
        _check_address(host, port)
        self._server = server = _Server(host, port)
        name = {"0.0.0.0": socket.gethostname(), "::": socket.gethostname()}.get(host, host)
        self.url = f"http://{f'[{name}]' if ':' in name else name}:{server.get_port()}"
        server.scene.configure_environment_map(None)
        server.scene.configure_default_lights(False, False)
        gui = server.gui
        gui.configure_theme(show_logo=False, show_share_button=False)
        gui.set_panel_label("ptk view")
        gui.main_panel.dock_right()
        self._heading = gui.add_html(_block("Reading…"))
        self._lock, self._refining = threading.Lock(), threading.Timer(_FIRST_SECONDS, self._refine)
        self._nodes: list[tuple[Any, NDArray[np.intp]]] = []
        self._legend: list[Any] = []
        self._aim(raster.TURN, raster.TILT)

    def present(self, exhibit: Exhibit, coloring: str, hidden: set[str]) -> None:
        """Once. hidden: the names of the legend's entries that start off."""
        self._exhibit, self._hidden, gui = exhibit, hidden, self._server.gui
        low, high = bulk(exhibit.points)
        points = (exhibit.points - (low + high) / 2) * np.float32(_WIDTH / ((high - low).max() or 1))
        flat = points.shape[1] == 2
        self._points = np.pad(points, ((0, 0), (0, flat)))
        self._light = np.ones((len(points), 1), np.float32) if flat else _sunlight(self._points)
        self._size = min(1.3 * spacing(points) or _WIDTH, _WIDTH / 40)
        self._stride = len(points) // _FIRST_POINTS + 1
        if flat:
            self._aim(0, math.radians(89.9))

        with self._server.atomic():
            self._heading.content = _block(f"<b>{html.escape(_inert(exhibit.title))}</b><br>{exhibit.size}")
            self._choice = gui.add_dropdown("Colour by", list(exhibit.colorings), initial_value=coloring)
            self._scale = gui.add_slider("Point size", 0.25, 4, 0.05, 1, marks=())
            self._choice.on_update(lambda _: self._show())
            self._scale.on_update(lambda _: self._resize())
            self._show()
        self._server.on_client_connect(self._welcome)  # Also for those that are there already.

    def close(self) -> None:
        self._refining.cancel()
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
        for client in self._server.get_clients().values():
            client.camera.position, client.camera.look_at = camera.position, (0, 0, 0)

    def _show(self) -> None:
        """One node for each entry of the legend. A colouring that has none keeps those of the classes."""
        with self._lock:
            ways, server = self._exhibit.colorings, self._server
            coloring = ways[self._choice.value]()
            grouped = coloring if coloring.keys else self._exhibit.grouping()
            for old in (*(node for node, _ in self._nodes), *self._legend):
                old.remove()
            self._nodes, self._legend = [], []
            if coloring.span:
                self._legend.append(server.gui.add_html(_ramp(*coloring.span)))
            self._shaded = (coloring.colors * self._light).astype(np.uint8)
            swatches = []
            for place, key in enumerate(grouped.keys if grouped else [colors.NO_VALUE]):
                rows = np.flatnonzero(grouped.groups == place) if grouped else np.arange(len(self._points))
                node = server.scene.add_point_cloud(
                    f"/points-{place}",
                    self._points[rows[:: self._stride]],
                    self._shaded[rows[:: self._stride]],
                    point_size=self._point_size(),
                    point_shape="rounded",
                    precision="float32",
                    point_shading="flat",
                    visible=key.name not in self._hidden,
                )
                self._nodes.append((node, rows))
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
                if any(node is shown for shown, _ in self._nodes):
                    node.visible = box.value

        self._legend.append(box)
        label = f'label[for="{box._impl.uuid}"]'
        swatch = f"content:'';display:inline-block;width:1em;height:1em;margin:0 .6em -.15em 0;background:{key.color}"
        return f"div:has(> p > {label}){{width:85% !important}}" + f"{label}::before{{{swatch}}}" * colored

    def _resize(self) -> None:
        with self._lock:
            for node, _ in self._nodes:
                node.point_size = self._point_size()

    def _point_size(self) -> float:
        return self._size * self._scale.value * math.sqrt(self._stride)

    def _welcome(self, client: object) -> None:
        with self._lock:
            if self._stride > 1 and not self._refining.ident:
                self._refining.start()

    def _refine(self) -> None:
        with self._lock, self._server.atomic():
            self._stride = 1
            for node, rows in self._nodes:
                node.points, node.colors, node.point_size = self._points[rows], self._shaded[rows], self._point_size()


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
