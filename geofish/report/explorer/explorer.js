// Shows what packing.py wrote. Users' text reaches the page only as text nodes.
const part = (name) => document.getElementById(`explorer-${name}`);
const data = JSON.parse(part("data").textContent);
const { side, cells } = data;
const canvas = part("map");
const context = canvas.getContext("2d");
const coast = new Path2D(data.coast);
const traced = (zones) => zones.map((zone) => ({ ...zone, path: new Path2D(zone.path) }));
// Without cells it is the zones that have values, and each choice has its own.
const zoneSets = (cells ? [data.zones] : data.areas).map(traced);
const [ZERO, INFINITY, IN_A_DECADE] = [32768, 32767, 900];

// The pointer's or the keyboard's place on the map, in shares of its sides from the north-west.
let spot = null;
// The part of the map that fills the canvas: its north-west corner, in the same shares.
let frame = { x: 0, y: 0, zoom: 1 };
// The place that a dragging pointer holds on to.
let grip = null;
// There are ticks for each doubling.
const MOST_ZOOM = 2 ** (data.ticks.lon.length - 1);
const clamped = (value, low, high) => Math.min(Math.max(value, low), high);
const onCanvas = ({ x, y }) => ({ x: (x - frame.x) * frame.zoom, y: (y - frame.y) * frame.zoom });
const onMap = ({ x, y }) => ({ x: frame.x + x / frame.zoom, y: frame.y + y / frame.zoom });
// Layers with the same steps share their place on the slider.
const positions = new Map();
const axisOf = (layer) => layer.positions.slice(1).join();

function numberOf(code, lowest) {
  const count = Math.abs(code - ZERO);
  if (code === 0 || count === 0) return code ? 0 : NaN;
  const digits = 100 + ((count - 1) % IN_A_DECADE);
  const power = lowest + Math.floor((count - 1) / IN_A_DECADE) - 2;
  return Math.sign(code - ZERO) * (count === INFINITY ? Infinity : Number(`${digits}e${power}`));
}

async function unpacked({ codes: text, lowest }) {
  const letters = atob(text);
  const deflated = new Uint8Array(letters.length).map((_, n) => letters.charCodeAt(n));
  const stream = new Blob([deflated]).stream().pipeThrough(new DecompressionStream("deflate"));
  const bytes = new Uint8Array(await new Response(stream).arrayBuffer());
  const count = bytes.length / 2;
  const numbers = [];
  return new Float64Array(count).map((_, n) => {
    const code = bytes[n] * 256 + bytes[count + n];
    return (numbers[code] ??= numberOf(code, lowest));
  });
}

const threeDigits = { minimumSignificantDigits: 3, maximumSignificantDigits: 3 };
const inWords = new Intl.NumberFormat("en", { ...threeDigits, notation: "compact", compactDisplay: "long" });

// A large number is "12.3 thousand", since "12,300" would claim five digits.
function formatted(value) {
  const size = Math.abs(value);
  if (size === 0) return "0";
  const text = size < 1e-4 || size >= 1e15 ? value.toExponential(2) : inWords.format(value);
  return text.replaceAll("-", "−");
}

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

function styled(made, style) {
  Object.assign(made.style, style);
  return made;
}

// What the controls ask for.
function view() {
  const layer = data.layers[part("layer").selectedIndex];
  const choice = layer.choices > 1 ? part("choice").selectedIndex : 0;
  const position = positions.get(axisOf(layer)) ?? 0;
  const size = layer.values.length / layer.choices / layer.positions.length;
  const start = (choice * layer.positions.length + position) * size;
  return {
    layer,
    position,
    values: layer.values.subarray(start, start + size),
    outside: layer.is_hatched ? data.outside.subarray(start, start + size) : null,
    zones: zoneSets[cells ? 0 : choice],
  };
}

function colourOf({ scale, categories }, value) {
  if (categories) return categories[value].colour;
  const share = clamped((value - scale.low) / (scale.high - scale.low), 0, 1);
  return scale.shades[Math.round(share * (scale.shades.length - 1))];
}

function fitCanvas() {
  const room = part("stage").clientWidth;
  const height = Math.min(room * data.aspect, Math.max(0.68 * innerHeight, 260));
  // A thin strip is stretched until it can be pointed at.
  const sides = [height / data.aspect, height].map((length) => Math.round(Math.max(length, 80)));
  styled(canvas, { width: `${sides[0]}px`, height: `${sides[1]}px` });
  [canvas.width, canvas.height] = sides.map((length) => Math.round(length * devicePixelRatio));
}

function toPixels(across = side, down = side, isUpward = false) {
  const [width, height] = [canvas.width * frame.zoom, canvas.height * frame.zoom];
  const [d, top] = isUpward ? [-height / down, height] : [height / down, 0];
  return { a: width / across, d, e: -frame.x * width, f: top - frame.y * height };
}

function inPixels(path, ...units) {
  const scaled = new Path2D();
  scaled.addPath(path, toPixels(...units));
  return scaled;
}

function stroke(path, colour, width, pen = context) {
  Object.assign(pen, { strokeStyle: colour, lineWidth: width * devicePixelRatio, lineJoin: "round" });
  pen.stroke(path);
}

function fill(path, style, rule = "evenodd") {
  context.fillStyle = style;
  context.fill(path, rule);
}

function drawCells({ layer, values }) {
  const image = new ImageData(cells.lon.length, cells.lat.length);
  const pixels = new DataView(image.data.buffer);
  values.forEach((value, n) => {
    if (!Number.isNaN(value)) pixels.setUint32(4 * n, parseInt(`${colourOf(layer, value).slice(1)}ff`, 16));
  });
  const sheet = new OffscreenCanvas(image.width, image.height);
  sheet.getContext("2d").putImageData(image, 0, 0);
  context.setTransform(toPixels(cells.across, cells.up, true));
  context.imageSmoothingEnabled = false;
  context.drawImage(sheet, 0, 0);
  context.resetTransform();
}

// In light and in dark, so that it shows on either end of a scale.
function hatching() {
  const size = Math.round(9 * devicePixelRatio);
  const pen = new OffscreenCanvas(size, size).getContext("2d");
  const lines = new Path2D([-1, 0, 1].map((n) => `M${(n - 1) * size} ${2 * size}l${3 * size} ${-3 * size}`).join(""));
  stroke(lines, "white", 1.8, pen);
  stroke(lines, "#1a1a1a", 0.8, pen);
  return context.createPattern(pen.canvas, "repeat");
}

function drawHatching(outside) {
  const [runs, columns] = [new Path2D(), cells.lon.length];
  for (let row = 0; row < cells.lat.length; row++) {
    for (let column = 0; column < columns; column++) {
      const first = column;
      while (column < columns && outside[row * columns + column] >= data.hatched_from) column++;
      if (column > first) runs.rect(first, row, column - first, 1);
    }
  }
  fill(inPixels(runs, cells.across, cells.up, true), hatching());
}

function write(text, x, y, textAlign, textBaseline, colour = "#1c2429") {
  Object.assign(context, { textAlign, textBaseline, fillStyle: colour, strokeStyle: "white" });
  context.lineWidth = 3 * devicePixelRatio;
  context.strokeText(text, x, y);
  context.fillText(text, x, y);
}

function drawLabels() {
  const [{ width, height }, em] = [canvas, 11 * devicePixelRatio];
  const level = Math.log2(frame.zoom);
  context.font = `${em}px system-ui, sans-serif`;
  // Those that would touch an edge or their neighbour are left out.
  const spaced = (ticks, start, length, room) => {
    let free = room / 2;
    return ticks.map(([share, text]) => [(share - start) * frame.zoom * length, text]).filter(([at]) => {
      const fits = at >= free && at <= length - room / 2;
      if (fits) free = at + room;
      return fits;
    });
  };
  for (const [x, text] of spaced(data.ticks.lon[level], frame.x, width, 4 * em)) write(text, x, height - em / 4, "center", "bottom");
  for (const [y, text] of spaced(data.ticks.lat[level], 1 - frame.y - 1 / frame.zoom, height, 3 * em)) write(text, em / 4, height - y, "left", "middle");
  if ("simulated" in canvas.dataset) write("Simulated data", width - em / 2, em / 2, "right", "top", "#a33a00");
}

function drawMap(shown) {
  fitCanvas();
  if (cells) drawCells(shown);
  else fill(inPixels(new Path2D(`M0 0H${side}V${side}H0z`)), "white");
  if (shown.outside && part("hatching").checked) drawHatching(shown.outside);
  fill(inPixels(coast), data.land, "nonzero");
  stroke(inPixels(coast), "#333333", 0.5);
  shown.zones.forEach(({ path }, n) => {
    const outline = inPixels(path);
    if (!cells) {
      if (!Number.isNaN(shown.values[n])) fill(outline, colourOf(shown.layer, shown.values[n]));
      stroke(outline, "#333333", 0.5);
    } else if (part("zones").checked) {
      stroke(outline, "white", 3);
      stroke(outline, "black", 1.2);
    }
  });
  drawLabels();
}

function drawLegend({ layer, outside }) {
  const { scale, categories = [] } = layer;
  part("label").textContent = layer.unit ? `${layer.label} (${layer.unit})` : layer.label;
  part("note").textContent = layer.note;
  part("bar").hidden = !scale;
  if (scale) {
    const ends = [["below", scale.shades[0]], ["above", scale.shades.at(-1)]];
    styled(part("bar"), { background: `linear-gradient(to right, ${scale.shades})` }).replaceChildren(
      ...scale.ticks.map(([share, text]) => styled(element("span", "tick", text), { left: `${100 * share}%` })),
      ...ends.filter((_, n) => scale.is_passed[n]).map(([end, background]) => styled(element("span", end), { background })),
    );
  }
  const entry = (name, kind, background = "") => element("span", "", styled(element("i", kind), { background }), name);
  part("key").replaceChildren(
    ...categories.filter((own) => own.is_found).map(({ name, colour }) => entry(name, "", colour)),
    ...(outside && part("hatching").checked ? [entry("extrapolated", "hatched")] : []),
    cells ? entry("no data", "empty") : entry("no data", "", data.land),
  );
}

const cellAt = ({ x, y }) => ({
  column: Math.min(Math.floor(x * cells.across), cells.lon.length - 1),
  row: Math.min(Math.floor((1 - y) * cells.up), cells.lat.length - 1),
});

// A cell's edges as shares of the map's side; the last may be cut short.
const edges = (number, count) => [number / count, Math.min((number + 1) / count, 1)];

function valueLine({ categories, unit }, value) {
  if (Number.isNaN(value)) return element("div", "value", "no data");
  return element("div", "value", categories ? categories[value].name : `${formatted(value)} ${unit}`.trim());
}

function linesAtSpot({ layer, values, outside, zones }) {
  const holds = ({ path }) => context.isPointInPath(path, spot.x * side, spot.y * side, "evenodd");
  const name = (zone) => element("div", "zone", zone.name);
  if (!cells) {
    return zones.flatMap((zone, n) => ((spot.zone ?? (holds(zone) && n)) === n ? [name(zone), valueLine(layer, values[n])] : []));
  }
  const { row, column } = cellAt(spot);
  const cell = row * cells.lon.length + column;
  const share = outside?.[cell];
  const howOften = share < 1 ? ` in ${formatted(100 * share)}% of the values averaged` : "";
  return [
    valueLine(layer, values[cell]),
    element("div", "place", `${cells.lat[row]}, ${cells.lon[column]}`),
    ...(share > 0 ? [element("div", "outside", `Outside the training range${howOften}`)] : []),
    ...(part("zones").checked ? zones.filter(holds).map(name) : []),
  ];
}

function drawCursor() {
  const { offsetLeft, clientWidth, clientHeight } = canvas;
  const { row, column } = cells ? cellAt(spot) : {};
  const [west, east] = cells ? edges(column, cells.across) : [spot.x, spot.x];
  const [south, north] = cells ? edges(row, cells.up) : [1 - spot.y, 1 - spot.y];
  const corners = [onCanvas({ x: west, y: 1 - north }), onCanvas({ x: east, y: 1 - south })];
  const [[left, top], [right, bottom]] = corners.map(({ x, y }) => [clamped(x, 0, 1) * clientWidth, clamped(y, 0, 1) * clientHeight]);
  styled(part("cursor"), {
    left: `${offsetLeft + left - 2}px`,
    top: `${top - 2}px`,
    width: `${right - left + 4}px`,
    height: `${bottom - top + 4}px`,
  });
}

function drawReadout() {
  const readout = part("readout");
  readout.replaceChildren(...(spot ? linesAtSpot(view()) : []));
  part("cursor").hidden = !spot;
  if (!spot) return;
  drawCursor();
  // Above the spot, where no finger hides it.
  const [x, y] = [canvas.offsetLeft + onCanvas(spot).x * canvas.clientWidth, onCanvas(spot).y * canvas.clientHeight];
  const left = clamped(x - readout.offsetWidth / 2, 0, part("stage").clientWidth - readout.offsetWidth);
  styled(readout, { left: `${left}px`, top: `${y - readout.offsetHeight - 18}px` });
}

function show() {
  const shown = view();
  const { layer, position } = shown;
  Object.assign(part("time"), { max: layer.positions.length - 1, value: position, disabled: layer.positions.length < 2 });
  part("time").ariaValueText = part("when").textContent = layer.positions[position];
  part("choice").parentElement.hidden = layer.choices < 2;
  part("hatching").parentElement.hidden = !shown.outside;
  [part("out").disabled, part("in").disabled] = [frame.zoom === 1, frame.zoom === MOST_ZOOM];
  canvas.classList.toggle("zoomed", frame.zoom > 1);
  drawMap(shown);
  drawLegend(shown);
  drawReadout();
}

function point(event) {
  const box = canvas.getBoundingClientRect();
  const at = { x: clamped((event.clientX - box.left) / box.width, 0, 1), y: clamped((event.clientY - box.top) / box.height, 0, 1) };
  if (event.type === "pointerdown") grip = onMap(at);
  if (!event.buttons) grip = null;
  if (grip && frame.zoom > 1) reframe(frame.zoom, grip, at);
  spot = onMap(at);
  drawReadout();
}

// Puts a `place` of the map `at` a place of the canvas, as far as the map's edges allow.
function reframe(wanted, place, at) {
  const zoom = clamped(wanted, 1, MOST_ZOOM);
  const [x, y] = ["x", "y"].map((axis) => clamped(place[axis] - at[axis] / zoom, 0, 1 - 1 / zoom));
  frame = { x, y, zoom };
  show();
}

function zoomBy(factor) {
  const place = spot ?? onMap({ x: 0.5, y: 0.5 });
  reframe(frame.zoom * factor, place, onCanvas(place));
}

function moved(east, north) {
  if (!cells) {
    const { zones } = view();
    const zone = spot?.zone === undefined ? 0 : (spot.zone + Math.sign(east - north) + zones.length) % zones.length;
    const [x, y] = zones[zone].point ?? [0, 0];
    return { zone, x: x / side, y: y / side };
  }
  const { row, column } = cellAt(spot ?? onMap({ x: 0.5, y: 0.5 }));
  const middle = (number, count) => {
    const [low, high] = edges(clamped(number, 0, Math.ceil(count) - 1), count);
    return (low + high) / 2;
  };
  return { x: middle(column + east, cells.across), y: 1 - middle(row + north, cells.up) };
}

function press(event) {
  const factor = { "+": 2, "=": 2, "-": 0.5 }[event.key];
  if (factor && !event.ctrlKey && !event.metaKey) return zoomBy(factor);
  const move = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] }[event.key];
  if (!move && event.key !== "Escape") return;
  event.preventDefault();
  spot = move ? moved(...move.map((length) => length * (event.shiftKey ? 10 : 1))) : null;
  const isOutOfSight = spot && Object.values(onCanvas(spot)).some((share) => share < 0 || share > 1);
  if (isOutOfSight) reframe(frame.zoom, spot, { x: 0.5, y: 0.5 });
  drawReadout();
}

function chooseLayer() {
  const { unchanged } = data.layers[part("layer").selectedIndex];
  const choice = part("choice");
  if (unchanged === choice.selectedIndex) choice.selectedIndex = unchanged ? 0 : 1;
  show();
}

for (const layer of data.layers) layer.values = await unpacked(layer.values);
data.outside &&= await unpacked(data.outside);
part("layer").append(...data.layers.map(({ title }) => new Option(title)));
part("choice").append(...data.choices.map((name) => new Option(name)));
part("layer").onchange = chooseLayer;
part("choice").onchange = part("zones").onchange = part("hatching").onchange = show;
part("time").oninput = ({ target }) => {
  positions.set(axisOf(view().layer), target.valueAsNumber);
  show();
};
canvas.onpointermove = canvas.onpointerdown = point;
canvas.onkeydown = press;
canvas.ondblclick = part("in").onclick = () => zoomBy(2);
part("out").onclick = () => zoomBy(0.5);
// A finger's spot stays, so that its value can be followed along the slider.
canvas.onpointerleave = ({ pointerType }) => {
  if (pointerType === "mouse") spot = null;
  drawReadout();
};
addEventListener("resize", show);
document.getElementById("explorer").hidden = false;
show();
