// Ships at one moment, on a plain canvas: without a GPU, deck.gl could not repaint the map for every frame.

const STOPPED_KN = 0.5;
const MOST_NAMED = 12; // with more ships in view, only the highlighted ones are named
const SHIP_COLOURS = { plain: "#0b4f6c", highlighted: "#c2410c" };

function lastIndexAtOrBefore(rising, value) {
  let [low, high] = [-1, rising.length - 1];
  while (low < high) {
    const middle = Math.ceil((low + high) / 2);
    if (rising[middle] <= value) low = middle;
    else high = middle - 1;
  }
  return low;
}

// Where a ship is between two of its reports, or null while it is not heard.
function shipAt(ship, nowS, lostAfterS) {
  const { time_s: timeS, lon, lat } = ship;
  const before = lastIndexAtOrBefore(timeS, nowS);
  if (before < 0) return null;
  const isHeardAgain = timeS[before + 1] - timeS[before] <= lostAfterS;
  if (!isHeardAgain && nowS - timeS[before] > lostAfterS / 10) return null;
  const after = before + Number(isHeardAgain);
  const legS = timeS[after] - timeS[before] || Infinity;
  const share = (nowS - timeS[before]) / legS;
  const north = lat[after] - lat[before];
  const east = (lon[after] - lon[before]) * Math.cos((lat[before] * Math.PI) / 180);
  return {
    before,
    position: [lon[before] + share * (lon[after] - lon[before]), lat[before] + share * north],
    speedKn: (Math.hypot(east, north) * 60 * 3600) / legS,
    course: Math.atan2(east, north),
  };
}

function drawWake(pen, viewport, ship, at, sinceS, lostAfterS) {
  pen.beginPath();
  pen.moveTo(at.x, at.y);
  for (let n = at.before; n >= 0; n--) {
    pen.lineTo(...viewport.project([ship.lon[n], ship.lat[n]]));
    if (ship.time_s[n] < sinceS || ship.time_s[n] - ship.time_s[n - 1] > lostAfterS) break;
  }
  pen.stroke();
}

function drawHull(pen, { x, y, course, speedKn }) {
  pen.save();
  pen.translate(x, y);
  pen.rotate(course);
  pen.beginPath();
  if (speedKn < STOPPED_KN) pen.arc(0, 0, 3.5, 0, 2 * Math.PI);
  else for (const corner of [[0, -9], [5, 6], [-5, 6]]) pen.lineTo(...corner);
  pen.closePath();
  Object.assign(pen, { strokeStyle: "#fff", lineWidth: 2 });
  pen.stroke();
  pen.fill();
  pen.restore();
}

// Returns the ships drawn, each with its place on the canvas and its tooltip.
function drawShips(canvas, viewport, replay, { nowS, wakeS, highlighted }) {
  const { width, height } = viewport;
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = `12px ${getComputedStyle(canvas).fontFamily}`;

  const [inView, named] = [[], []];
  for (const ship of replay.ships) {
    const at = shipAt(ship, nowS, replay.lost_after_s);
    const [x, y] = at ? viewport.project(at.position) : [];
    if (x >= 0 && x <= width && y >= 0 && y <= height) inView.push([ship, { ...at, x, y }]);
  }
  for (const [ship, at] of inView) {
    const isHighlighted = highlighted.includes(ship.mmsi);
    const colour = SHIP_COLOURS[isHighlighted ? "highlighted" : "plain"];
    Object.assign(pen, { fillStyle: colour, strokeStyle: `${colour}90`, lineWidth: 1.5 });
    drawWake(pen, viewport, ship, at, nowS - wakeS, replay.lost_after_s);
    drawHull(pen, at);
    const hasRoom = () => named.every(({ x, y }) => Math.abs(x - at.x) > 90 || Math.abs(y - at.y) > 13);
    if (isHighlighted || (inView.length <= MOST_NAMED && hasRoom())) {
      pen.fillText(ship.name ?? ship.mmsi, at.x + 9, at.y - 6, 160);
      named.push(at);
    }
  }
  return inView.map(([{ mmsi, name }, { x, y, speedKn }]) => ({
    x,
    y,
    mmsi,
    title: name ? `${name} (${mmsi})` : mmsi,
    subtitle: `${speedKn.toFixed(1)} kn between its reports`,
  }));
}
