// The map and the replay. The server draws a sheet; this moves over it at once, and then asks for a new one.

const SVG = "http://www.w3.org/2000/svg";
const RADIANS = Math.PI / 180;
const WIDEST_DEG = 400;
const NARROWEST_DEG = 0.002;
const FARTHEST_NORTHING_DEG = 170; // about 84° of latitude
const REDRAW_AFTER_MS = 200;
const SCALE_BAR_PX = 140;
const PLAY_S = 20; // a replay of any length takes this long
const WAKE_S = 600;

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const wrapDeg = (angle) => angle - 360 * Math.round(angle / 360);
const northingOf = (lat) => Math.asinh(Math.tan(lat * RADIANS)) / RADIANS;
const latOf = (northing) => Math.atan(Math.sinh(northing * RADIANS)) / RADIANS;

function addSvg(parent, tag, className = "") {
  const element = parent.appendChild(document.createElementNS(SVG, tag));
  element.setAttribute("class", className);
  return element;
}

// A sheet and a view are both [lat, lon, units per degree of longitude], as in sheet.py.
class ZoomableMap {
  constructor(stage, redraw) {
    Object.assign(this, { stage, redraw });
    this.overlay = stage.querySelector(".overlay"); // what moves is kept apart, so the rest is not painted again
    this.view = null; // as long as the analyst has not moved the map
    new ResizeObserver(() => this.paint()).observe(stage);
    stage.addEventListener(
      "wheel",
      (event) => {
        event.preventDefault();
        const { left, top, width, height } = stage.getBoundingClientRect();
        this.zoom(
          Math.exp(-event.deltaY / 400),
          event.clientX - left - width / 2,
          event.clientY - top - height / 2,
        );
      },
      { passive: false },
    );
    stage.addEventListener("pointerdown", () => (this.draggedPx = 0));
    stage.addEventListener("pointermove", ({ buttons, movementX, movementY }) => {
      if (!buttons || this.draggedPx === undefined) return;
      this.draggedPx += Math.hypot(movementX, movementY);
      if (this.wasDragged) this.shift(-movementX, -movementY, 1);
    });
    stage.addEventListener("pointerleave", () => (this.draggedPx = undefined));
    stage.addEventListener("dblclick", ({ target }) => target.closest("button") || this.look(null));
  }

  get wasDragged() {
    return this.draggedPx > 3;
  }

  show(sheet) {
    this.svg = this.stage.querySelector(".map > svg");
    this.size ??= { width: this.svg.viewBox.baseVal.width, height: this.svg.viewBox.baseVal.height };
    this.sheet = sheet;
    this.paint();
  }

  look(view) {
    this.view = view;
    if (view) this.paint();
    clearTimeout(this.resting);
    this.resting = setTimeout(this.redraw, view ? REDRAW_AFTER_MS : 0);
  }

  // The point this many pixels from the centre stays where it is.
  zoom(factor, rightPx = 0, downPx = 0) {
    if (!this.sheet) return;
    const scale = (this.view ?? this.sheet)[2];
    factor = clamp(scale * factor, this.size.width / WIDEST_DEG, this.size.width / NARROWEST_DEG) / scale;
    this.shift(rightPx * (1 - 1 / factor), downPx * (1 - 1 / factor), factor);
  }

  shift(rightPx, downPx, factor) {
    const [lat, lon, scale] = this.view ?? this.sheet;
    const degPerPx = this.unit / this.sheet[2];
    const northing = clamp(
      northingOf(lat) - downPx * degPerPx,
      -FARTHEST_NORTHING_DEG,
      FARTHEST_NORTHING_DEG,
    );
    this.look([latOf(northing), wrapDeg(lon + rightPx * degPerPx), scale * factor]);
  }

  place(lat, lon) {
    const [sheetLat, sheetLon, scale] = this.sheet;
    return [wrapDeg(lon - sheetLon) * scale, (northingOf(sheetLat) - northingOf(lat)) * scale];
  }

  paint() {
    const { stage, svg, sheet } = this;
    if (!sheet || !stage.clientWidth) return;
    const [lat, lon, scale] = this.view ?? sheet;
    const [x, y] = this.place(lat, lon);
    const unit =
      (sheet[2] / scale) *
      Math.max(this.size.width / stage.clientWidth, this.size.height / stage.clientHeight);
    const [width, height] = [unit * stage.clientWidth, unit * stage.clientHeight];
    for (const each of [svg, this.overlay])
      each.setAttribute("viewBox", [x - width / 2, y - height / 2, width, height].join(" "));
    svg.querySelector(".top-edge").setAttribute("transform", `translate(0 ${y - height / 2})`);
    svg.querySelector(".left-edge").setAttribute("transform", `translate(${x - width / 2} 0)`);
    stage.style.setProperty("--unit", (this.unit = unit));

    const nmPerPx = (unit / sheet[2]) * 60 * Math.cos(lat * RADIANS);
    const decade = 10 ** Math.floor(Math.log10(SCALE_BAR_PX * nmPerPx));
    const nm = decade * [5, 2, 1].find((step) => step * decade <= SCALE_BAR_PX * nmPerPx);
    const bar = stage.querySelector(".scale");
    bar.style.width = `${nm / nmPerPx}px`;
    bar.textContent = `${Number(nm.toPrecision(1))} nm`;
  }
}

class Player {
  constructor(root, map, replay, momentS) {
    Object.assign(this, { root, map, replay });
    this.slider = root.querySelector('input[type="range"]');
    this.button = root.querySelector('[data-do="play"]');
    this.timeline = root.querySelector(".timeline");
    this.slider.max = replay.duration_s;
    this.wake = addSvg(map.overlay, "path", "wake");
    this.ships = replay.ships.map((ship) =>
      this.addShip(ship, ship.involved ? "involved" : "", ship.name || ship.mmsi),
    );
    this.own = this.addShip(replay.own, "own", "This ship");
    this.slider.oninput = () => this.go(Number(this.slider.value));
    this.slider.onkeydown = (event) => {
      const way = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
      if (!way) return;
      event.preventDefault();
      this.go(this.now + (way * replay.duration_s) / 200);
    };
    this.timeline.onpointerdown = this.timeline.onpointermove = ({ buttons, clientX }) => {
      const { left, width } = this.timeline.getBoundingClientRect();
      if (buttons) this.go(((clientX - left) / width) * replay.duration_s);
    };
    this.go(momentS ? momentS - replay.start_s : replay.opens_at_s);
  }

  get momentS() {
    return this.replay.start_s + this.now;
  }

  remove() {
    if (this.run) this.toggle();
    this.map.overlay.replaceChildren();
  }

  addShip(fixes, kind, label) {
    const group = addSvg(this.map.overlay, "g");
    const hull = addSvg(addSvg(group, "g", "mark"), "path", `hull ${kind}`);
    hull.setAttribute("transform", kind ? "scale(1.4)" : "");
    addSvg(hull, "title").textContent = label;
    return { fixes, label, group, hull };
  }

  move({ fixes, group, hull }, lostAfterS, now = this.now) {
    const next = Math.max(
      fixes.t.findIndex((t) => t >= now),
      0,
    );
    const last = Math.max(next - 1, 0);
    const legS = fixes.t[next] - fixes.t[last];
    const isHeard = fixes.t[last] <= now && now <= fixes.t[next] && legS <= lostAfterS;
    group.style.display = isHeard ? "" : "none";
    if (!isHeard) return null;
    const share = legS ? (now - fixes.t[last]) / legS : 0;
    const [lat, lon, sog] = [fixes.lat, fixes.lon, fixes.sog].map(
      (of) => of[last] + share * (of[next] - of[last]),
    );
    const cog = fixes.cog[share < 0.5 ? last : next];
    group.setAttribute("transform", `translate(${this.map.place(lat, lon).join(" ")}) rotate(${cog})`);
    hull.setAttribute(
      "d",
      sog < this.replay.moving_kn ? "M-3.5 0a3.5 3.5 0 1 0 7 0a3.5 3.5 0 1 0-7 0" : "M0-8 3.5-2V6h-7V-2z",
    );
    return { lat, lon, sog, cog, legS };
  }

  go(now) {
    const { replay, root, map } = this;
    this.now = this.slider.value = clamp(now, 0, replay.duration_s);
    this.timeline.style.setProperty("--now", `${(100 * this.now) / replay.duration_s}%`);
    const { t, lat, lon } = replay.own;
    // Before its first report and after its last, the ship is drawn at that report.
    const heardAt = clamp(this.now, t[0], t.at(-1));
    const own = this.move(this.own, Infinity, heardAt);
    const isUnheard = Math.abs(this.now - heardAt) > 1;
    const behind = t.flatMap((then, i) =>
      then <= this.now && then >= this.now - WAKE_S ? map.place(lat[i], lon[i]) : [],
    );
    this.wake.setAttribute("d", `M${[...behind, ...map.place(own.lat, own.lon)].join(" ")}`);
    let nearest = null;
    for (const ship of this.ships) {
      const at = this.move(ship, replay.lost_after_s);
      const nm = at && 60 * Math.hypot(at.lat - own.lat, (at.lon - own.lon) * Math.cos(own.lat * RADIANS));
      if (at && nm <= (nearest?.nm ?? replay.nearest_within_nm)) nearest = { nm, label: ship.label };
    }
    const time = new Date(this.momentS * 1000).toUTCString().slice(5, 22);
    const motion =
      isUnheard || own.legS > replay.silent_after_s
        ? "silent"
        : `${own.sog.toFixed(1)} kn, ${String(own.cog % 360).padStart(3, "0")}°`;
    const from = isUnheard ? " from where this one was heard" : "";
    const some =
      replay.ship_count > this.ships.length
        ? ` (${this.ships.length} of ${replay.ship_count} drawn)`
        : "";
    root.querySelector("#moment").textContent = `${time} UTC: ${motion}`;
    root.querySelector("#nearest").textContent = nearest
      ? `Nearest ship: ${isolated(nearest.label)}, ${nearest.nm.toFixed(2)} nm${from}${some}`
      : `No other ship heard within ${replay.nearest_within_nm} nm`;
  }

  toggle() {
    const run = (this.run = this.run ? null : { lastMs: performance.now() });
    const endS = this.replay.duration_s;
    this.button.textContent = run ? "Pause" : "Play";
    if (run && this.now >= endS) this.go(0);
    const frame = () => {
      if (run !== this.run || !this.slider.isConnected) return;
      const elapsedMs = performance.now() - run.lastMs;
      run.lastMs += elapsedMs;
      this.go(this.now + (elapsedMs / 1000 / PLAY_S) * endS);
      this.now < endS ? requestAnimationFrame(frame) : this.toggle();
    };
    if (run) requestAnimationFrame(frame);
  }
}
