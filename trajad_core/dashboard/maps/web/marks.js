// What says where a map is: latitude and longitude along its edges, names of towns, and a scale bar.

const GRID_STEPS_MINUTES = [0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 30, 60, 120, 300, 600, 1200, 1800, 3600];
const PX_PER_TOWN = 30000; // of map area, for each name shown
const MOST_TOWNS = 20;
const LONGEST_SCALE_PX = 130;
const METRES_PER_NM = 1852;

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function svgElement(tag, attributes, text = "") {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.textContent = text;
  return made;
}

function angleText(angleDeg, digits, hemispheres, decimals) {
  const perMinute = 10 ** decimals;
  const parts = Math.round(Math.abs(angleDeg) * 60 * perMinute);
  const degrees = String(Math.floor(parts / (60 * perMinute))).padStart(digits, "0");
  const minutes = ((parts % (60 * perMinute)) / perMinute).toFixed(decimals).padStart(decimals ? 4 : 2, "0");
  return `${degrees}°${minutes}′${hemispheres[Number(angleDeg < 0)]}`;
}

const latText = (lat, decimals = 1) => angleText(lat, 2, "NS", decimals);
const lonText = (lon, decimals = 1) => angleText(lon - 360 * Math.round(lon / 360), 3, "EW", decimals);

// Round angles from `low` to `high`, at most `most` of them, and the decimals that their minutes need.
function gridAngles(low, high, most) {
  const step = GRID_STEPS_MINUTES.find((minutes) => ((high - low) * 60) / minutes <= most) ?? 5400;
  const angles = [];
  for (let n = Math.ceil((low * 60) / step); n * step <= high * 60; n++) angles.push((n * step) / 60);
  return [angles, Number(step < 1)];
}

function edgeMarks(viewport) {
  const [west, south, east, north] = viewport.getBounds();
  const [lons, lonDecimals] = gridAngles(west, east, viewport.width / 120);
  const [lats, latDecimals] = gridAngles(south, north, viewport.height / 80);
  const marks = [];
  for (const lon of lons) {
    const [x] = viewport.project([lon, north]);
    if (x < 35 || x > viewport.width - 35) continue;
    marks.push(svgElement("path", { d: `M${x} 0v6` }));
    marks.push(svgElement("text", { x, y: 17, "text-anchor": "middle" }, lonText(lon, lonDecimals)));
  }
  for (const lat of lats) {
    const [, y] = viewport.project([west, lat]);
    if (y < 28 || y > viewport.height - 36) continue;
    marks.push(svgElement("path", { d: `M0 ${y}h6` }));
    marks.push(svgElement("text", { x: 8, y: y + 4 }, latText(lat, latDecimals)));
  }
  return marks;
}

// On open sea: an arrow at the edge towards the nearest town, with its distance from the map's centre.
function signpost(viewport, towns) {
  const radians = Math.PI / 180;
  const [lat, lon] = [viewport.latitude * radians, viewport.longitude * radians];
  const nearness = (town) =>
    Math.sin(lat) * Math.sin(town.lat * radians) +
    Math.cos(lat) * Math.cos(town.lat * radians) * Math.cos(town.lon * radians - lon);
  const town = towns.reduce((best, each) => (nearness(each) > nearness(best) ? each : best));
  const nm = (60 * Math.acos(Math.min(nearness(town), 1))) / radians;
  const [middleX, middleY] = [viewport.width / 2, viewport.height / 2];
  const [townX, townY] = viewport.project([town.lon, town.lat]);
  const [dx, dy] = [townX - middleX, townY - middleY];
  const share = Math.min((middleX - 150) / Math.abs(dx), (middleY - 45) / Math.abs(dy), 1);
  const arrow = "→↘↓↙←↖↑↗"[(Math.round(Math.atan2(dy, dx) / (Math.PI / 4)) + 8) % 8];
  const place = { class: "town", x: middleX + share * dx, y: middleY + share * dy, "text-anchor": "middle" };
  return svgElement("text", place, `${arrow} ${town.name}, ${nm.toFixed(Number(nm < 10))} nm from the centre`);
}

// `towns` come most prominent first, and a name that would crowd an earlier one is left out.
function townMarks(viewport, towns) {
  const [west, south, east, north] = viewport.getBounds();
  const most = Math.min((viewport.width * viewport.height) / PX_PER_TOWN, MOST_TOWNS);
  const placed = [];
  for (const { name, lat, lon } of towns) {
    if (placed.length >= most) break;
    if (lon < west || lon > east || lat < south || lat > north) continue;
    const [x, y] = viewport.project([lon, lat]);
    const right = x + 8 + 6.5 * name.length;
    const bottomPx = x < 150 || right > viewport.width - 380 ? 34 : 7; // the scale bar and the credits
    const isAtEdge = x < 62 || right > viewport.width - 40 || y < 30 || y > viewport.height - bottomPx;
    const isCrowded = placed.some((other) => Math.abs(other.y - y) < 30 && x < other.right + 25 && other.x < right + 25);
    if (!isAtEdge && !isCrowded) placed.push({ name, x, y, right });
  }
  if (!placed.length && towns.length) return [signpost(viewport, towns)];
  return placed.flatMap(({ name, x, y }) => [
    svgElement("circle", { cx: x, cy: y, r: 2.5 }),
    svgElement("text", { class: "town", x: x + 6, y: y + 4 }, name),
  ]);
}

// True at the latitude of the map's centre.
function showScale(bar, viewport) {
  const nmPerPx = (360 * 60 * Math.cos((viewport.latitude * Math.PI) / 180)) / (512 * 2 ** viewport.zoom);
  const [unit, perPx] = nmPerPx * LONGEST_SCALE_PX < 0.5 ? ["m", nmPerPx * METRES_PER_NM] : ["nm", nmPerPx];
  const longest = perPx * LONGEST_SCALE_PX;
  const length = [5, 2, 1].map((n) => n * 10 ** Math.floor(Math.log10(longest))).find((n) => n <= longest);
  bar.style.width = `${length / perPx}px`;
  bar.textContent = `${length.toLocaleString("en")} ${unit}`;
}
