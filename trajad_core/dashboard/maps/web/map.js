// A deck.gl map. Streamlit's own does not tell where it looks, which the scale bar, the names of towns,
// the replay and a click on open water all need.

const CLICK_SLOP_PX = 4;
const PICK_RADIUS_PX = 3;
const SHIP_RADIUS_PX = 9;
const FIT_MARGIN_PX = 32;
const [FIT_MAX_ZOOM, MAX_ZOOM] = [15, 18];
const DIRECTION_MARKS = /[\u200f\u202a-\u202e\u2066-\u2069]/g; // in a name, they would turn its MMSI round
const FADED = 0.02; // the opacity of a page's layers during a replay

function deckLoaded(url) {
  return (window.trajadDeck ??= new Promise((loaded, failed) => {
    const onerror = () => {
      window.trajadDeck = null;
      failed(new Error("The map's code could not be loaded."));
    };
    document.head.append(element("script", { src: url, onload: loaded, onerror }));
  }));
}

function tileLayer(url) {
  return new deck.TileLayer({
    id: "tiles",
    data: url,
    tileSize: 256,
    maxZoom: MAX_ZOOM,
    onTileError: () => {}, // the coastline shows through
    renderSubLayers: ({ id, data, tile }) => new deck.BitmapLayer({ id, image: data, bounds: tile.boundingBox.flat() }),
  });
}

class SeaMap {
  constructor(root) {
    this.root = root;
    this.part = (name) => root.querySelector(`.map-${name}`);
    Object.assign(this, { towns: [], shipsDrawn: [], isMovedByUser: false, pointer: null });
    this.converter = new deck.JSONConverter({ configuration: { classes: { ...deck } } });
    this.timeBar = new TimeBar(root.querySelector(".time-bar"), (...change) => this.send(...change), () => this.showShips());
    this.deck = new deck.Deck({
      parent: this.part("deck"),
      controller: { dragRotate: false, touchRotate: false },
      pickingRadius: PICK_RADIUS_PX,
      getCursor: ({ isDragging, isHovering }) =>
        isDragging ? "grabbing" : this.spec.takes_spot ? "crosshair" : isHovering ? "pointer" : "grab",
      onViewStateChange: ({ viewState, interactionState: how }) => {
        if (how.isPanning || how.isZooming || how.inTransition) this.moveByUser(viewState);
      },
      onHover: ({ x, y, object }) => this.showTooltip(x, y, this.shipNear(x, y) ?? object),
    });
    this.resizes = new ResizeObserver(() => (this.isMovedByUser ? this.setView(this.view) : this.fit()));
    this.resizes.observe(this.part("view"));
    for (const button of root.querySelectorAll("[data-zoom]")) {
      button.onclick = () => this.moveByUser({ ...this.view, zoom: this.view.zoom + Number(button.dataset.zoom) });
    }
    root.querySelector("[data-fit]").onclick = () => this.moveByUser(this.viewOf(this.spec.frame));
    this.followPointer(this.part("deck"));
  }

  update(spec, send) {
    const before = this.spec;
    const changed = (name) => JSON.stringify(spec[name]) !== JSON.stringify(before?.[name]);
    Object.assign(this, { spec, send });
    // Data that grows changes the frame, which must not undo the analyst's pan and zoom.
    if (changed("look_at") || (changed("frame") && !this.isMovedByUser)) this.fit();
    if (changed("towns")) this.fetchTowns(spec.towns);
    if (changed("time")) this.timeBar.update(spec.time);
    if (changed("legend") || changed("note")) this.showLegend();
    if (changed("layers") || changed("backdrop") || changed("tiles")) this.showLayers();
    if (changed("highlighted")) this.showShips();
    this.part("sources").textContent = spec.credit;
  }

  remove() {
    this.timeBar.pause();
    this.resizes.disconnect();
    this.deck.finalize();
  }

  get size() {
    const { clientWidth, clientHeight } = this.part("view");
    return { width: Math.max(clientWidth, 100), height: Math.max(clientHeight, 100) };
  }

  viewOf([west, south, east, north]) {
    const corners = [[west, south], [east, north]];
    const fitting = { padding: FIT_MARGIN_PX, maxZoom: FIT_MAX_ZOOM };
    return new deck.WebMercatorViewport(this.size).fitBounds(corners, fitting);
  }

  fit() {
    this.isMovedByUser = false;
    this.setView(this.viewOf(this.spec.look_at ?? this.spec.frame));
  }

  moveByUser(view) {
    this.isMovedByUser = true;
    this.setView(view);
  }

  setView({ longitude, latitude, zoom }) {
    this.view = { longitude, latitude, zoom: Math.min(Math.max(zoom, 0), MAX_ZOOM) };
    this.viewport = new deck.WebMercatorViewport({ ...this.view, ...this.size });
    this.deck.setProps({ viewState: { ...this.view, maxZoom: MAX_ZOOM } });
    this.showMarks();
    this.showShips();
  }

  showLayers() {
    const converted = (layers) => this.converter.convert({ layers }).layers;
    const { backdrop, tiles, layers } = this.spec;
    const faded = this.isFaded ? { opacity: FADED, pickable: false } : {};
    const onTop = converted(layers.map((layer) => (layer.keptInReplay ? layer : { ...layer, ...faded })));
    this.deck.setProps({ layers: [...converted(backdrop), tiles && tileLayer(tiles), ...onTop] });
  }

  async fetchTowns(url) {
    this.towns = await fetch(url).then((answer) => answer.json()).catch(() => this.towns);
    this.showMarks();
  }

  showMarks() {
    const towns = this.spec.tiles ? [] : this.towns; // tiles bring their own names
    this.part("marks").replaceChildren(...edgeMarks(this.viewport), ...townMarks(this.viewport, towns));
    showScale(this.part("scale"), this.viewport);
    this.showPosition();
  }

  // Under the pointer, or else at the centre.
  showPosition() {
    const [lon, lat] = this.pointer ? this.viewport.unproject(this.pointer) : [this.view.longitude, this.view.latitude];
    this.part("position").textContent = `${this.pointer ? "" : "Centre "}${latText(lat)} ${lonText(lon)}`;
  }

  showLegend() {
    const entries = this.spec.legend.map(([label, background]) =>
      element("span", {}, element("i", { style: `background:${background}` }), label),
    );
    if (this.spec.note) entries.push(element("span", { className: "note" }, this.spec.note));
    this.part("keys").replaceChildren(...entries);
  }

  showShips() {
    const { isReplaying, nowS, replay, wakeS } = this.timeBar;
    if (isReplaying !== Boolean(this.isFaded)) {
      this.isFaded = isReplaying;
      this.showLayers();
    }
    const canvas = this.part("ships");
    canvas.hidden = !this.timeBar.hasShipsAt(nowS);
    const moment = { nowS, wakeS, highlighted: this.spec.highlighted };
    this.shipsDrawn = canvas.hidden ? [] : drawShips(canvas, this.viewport, replay, moment);
  }

  shipNear(x, y) {
    return this.shipsDrawn.findLast((ship) => Math.hypot(ship.x - x, ship.y - y) < SHIP_RADIUS_PX);
  }

  showTooltip(x, y, object) {
    const tooltip = this.part("tooltip");
    tooltip.hidden = !object?.title || !this.pointer;
    if (tooltip.hidden) return;
    const lines = [object.title, object.subtitle, object.detail].filter(Boolean);
    tooltip.replaceChildren(...lines.map((line) => element("div", { dir: "auto" }, line.replace(DIRECTION_MARKS, ""))));
    const { width, height } = this.size;
    tooltip.style.left = `${Math.max(Math.min(x + 12, width - tooltip.offsetWidth), 0)}px`;
    tooltip.style.top = `${y + 14 + tooltip.offsetHeight > height ? y - 10 - tooltip.offsetHeight : y + 14}px`;
  }

  // deck.gl's own click must end within 250 ms, and without a GPU finding what was pressed can take longer.
  followPointer(surface) {
    const placeOf = ({ clientX, clientY }) => {
      const box = surface.getBoundingClientRect();
      return [clientX - box.left, clientY - box.top];
    };
    let pressedAt = null;
    surface.onpointerdown = (event) => (pressedAt = event.button === 0 ? placeOf(event) : null);
    surface.onpointerup = (event) => {
      const [x, y] = placeOf(event);
      if (pressedAt && Math.hypot(x - pressedAt[0], y - pressedAt[1]) <= CLICK_SLOP_PX) this.clicked(x, y);
      pressedAt = null;
    };
    surface.onpointermove = (event) => {
      this.pointer = placeOf(event);
      this.showPosition();
    };
    surface.onpointerleave = () => {
      this.pointer = null;
      this.showPosition();
      this.showTooltip();
    };
  }

  clicked(x, y) {
    if (this.spec.takes_spot) {
      const [lon, lat] = this.viewport.unproject([x, y]);
      return this.send("spot", { lat, lon: lon - 360 * Math.round(lon / 360) });
    }
    if (!this.spec.takes_clicks || !this.deck.isInitialized) return;
    const object = this.shipNear(x, y) ?? this.deck.pickObject({ x, y, radius: PICK_RADIUS_PX })?.object;
    // Its geometry may be megabytes, and the server has it.
    if (object) this.send("click", Object.fromEntries(Object.entries(object).filter(([, value]) => !Array.isArray(value))));
  }
}

export default function ({ data: { json }, parentElement, setTriggerValue }) {
  const root = parentElement.querySelector(".map");
  const spec = JSON.parse(json);
  root.style.height = spec.height;
  deckLoaded(spec.deck).then(() => {
    if (root.isConnected) (root.seaMap ??= new SeaMap(root)).update(spec, setTriggerValue);
  });
  return () => {
    // Streamlit also calls this for an update that the next one has overtaken, as during a drag.
    if (root.isConnected) return;
    root.seaMap?.remove();
    root.seaMap = null;
  };
}
