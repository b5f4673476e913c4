// Draws the report's sections with plotly. Their fields are those of content.py.
"use strict";

const ARRAYS = { f4: Float32Array, u2: Uint16Array, u4: Uint32Array };
// Flat shading does not mind which way triangles wind. By default plotly takes small ones as unlit.
const SHADING = {
  flatshading: true,
  lighting: { ambient: 0.66, diffuse: 0.36, specular: 0, fresnel: 0, facenormalsepsilon: 0 },
  lightposition: { x: 0, y: 0, z: 0 },
};
const arrays = [];
const report = JSON.parse(document.getElementById("report").textContent, (key, value) => {
  if (typeof value?.array !== "number") return value;
  return (arrays[value.array] ??= decode(value));
});
const shape = report.shape;
const triangleCount = shape.triangles.length / 3;
const nodes = coordinates(shape.points);

function decode({ dtype, dimensions, bytes }) {
  const { buffer } = Uint8Array.from(atob(bytes), (character) => character.charCodeAt(0));
  return Object.assign(new ARRAYS[dtype](buffer), { dimensions });
}

// Plotly reads its labels as a subset of HTML.
function text(label) {
  return label.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}

function vector([x, y, z], length = 1) {
  return { x: x * length, y: y * length, z: z * length };
}

// The x, y and z of some rows of a flat array of positions. A null row breaks a line.
function coordinates(positions, rows = [...Array(positions.length / 3).keys()]) {
  return byAxis((axis) => rows.map((row) => (row === null ? null : positions[3 * row + axis])));
}

function byAxis(make) {
  return { x: make(0), y: make(1), z: make(2) };
}

function corners(cell) {
  const line = cell - triangleCount;
  return line < 0
    ? shape.triangles.subarray(3 * cell, 3 * cell + 3)
    : shape.lines.subarray(2 * line, 2 * line + 2);
}

function cellTraces(map, cells, coloured) {
  const triangles = cells.filter((cell) => cell < triangleCount);
  const lines = cells.filter((cell) => cell >= triangleCount);
  const traces = [];
  if (triangles.length) {
    const [i, j, k] = [0, 1, 2].map((n) => triangles.map((cell) => shape.triangles[3 * cell + n]));
    const paint = !coloured
      ? { color: report.grey, hoverinfo: "skip" }
      : {
          coloraxis: "coloraxis",
          intensitymode: map.per === "cell" ? "cell" : "vertex",
          intensity:
            map.per === "cell"
              ? triangles.map((cell) => map.values[cell])
              : map.values.map((value) => (Number.isFinite(value) ? value : map.scale.low)),
          hovertemplate: `${text(map.scale.label)}: %{intensity:.3~r}<extra></extra>`,
        };
    traces.push({ type: "mesh3d", ...nodes, i, j, k, ...SHADING, ...paint });
  }
  if (lines.length) {
    const ends = lines.flatMap((cell) => [...corners(cell), null]);
    const value = (end, n) =>
      map.values[map.per === "cell" ? lines[Math.floor(n / 3)] : (end ?? ends[n - 1])];
    const paint = coloured
      ? { color: ends.map(value), coloraxis: "coloraxis" }
      : { color: report.grey };
    traces.push({ ...strokes(shape.points, ends, { width: 6, ...paint }), showlegend: false });
  }
  return traces;
}

function strokes(positions, rows, line) {
  const where = coordinates(positions, rows);
  return { type: "scatter3d", mode: "lines", ...where, line, hoverinfo: "skip" };
}

function normal(triangle) {
  const [a, b, c] = [...corners(triangle)].map((n) => shape.points.subarray(3 * n, 3 * n + 3));
  const term = (p, q) => (b[p] - a[p]) * (c[q] - a[q]) - (b[q] - a[q]) * (c[p] - a[p]);
  const product = [term(1, 2), term(2, 0), term(0, 1)];
  return product.map((part) => part / (Math.hypot(...product) || 1));
}

function overlayTrace(overlay, shown, radius) {
  const { positions, colour, size, labels, name } = overlay;
  let rows = [...overlay.cells.keys()].filter((row) => shown.has(overlay.cells[row]));
  if (positions.dimensions === 3) {
    const ends = rows.flatMap((row) => [2 * row, 2 * row + 1, null]);
    return { ...strokes(positions, ends, { color: colour, width: 3 * size }), name };
  }
  // A dot on the surface would be half buried, so there is one just off each side.
  rows = rows.flatMap((row) => [row, row]);
  const lift = (size * radius) / 450;
  const offsets = rows.map((row, n) =>
    normal(overlay.cells[row]).map((part) => part * (n % 2 ? lift : -lift)),
  );
  const paint =
    typeof colour === "string"
      ? { color: colour }
      : { color: rows.map((row) => colour[row]), coloraxis: "coloraxis" };
  return {
    type: "scatter3d",
    mode: "markers",
    name,
    ...byAxis((axis) => rows.map((row, n) => positions[3 * row + axis] + offsets[n][axis])),
    marker: { size: size / 1.6, line: { color: report.ink, width: size > 4 ? 1 : 0 }, ...paint },
    text: labels ? rows.map((row) => text(labels[row])) : undefined,
    hoverinfo: labels ? "text" : "skip",
  };
}

// The scene is a cube about the view, so that lengths are true and flat hearts have depth.
function sceneAxis({ centre, radius }, axis) {
  const range = [centre[axis] - 1.05 * radius, centre[axis] + 1.05 * radius];
  return { visible: false, showspikes: false, range };
}

function drawMap(element, map, view) {
  const hasValue = (row) => Number.isFinite(map.values?.[row]);
  const known = (cell) => (map.per === "cell" ? hasValue(cell) : corners(cell).every(hasValue));
  const cells = [...view.cells];
  const shown = new Set(cells);
  const traces = [
    ...cellTraces(map, cells.filter(known), true),
    ...cellTraces(map, cells.filter((cell) => !known(cell)), false),
    ...map.overlays.map((overlay) => overlayTrace(overlay, shown, view.radius)),
  ];
  const { colours, low, high, label } = map.scale ?? {};
  return plot(element, traces, {
    margin: { l: 0, r: map.scale ? 88 : 0, t: 0, b: 26, autoexpand: false },
    showlegend: map.overlays.length > 0,
    legend: { orientation: "h", y: 0, yanchor: "top", itemsizing: "constant" },
    coloraxis: colours && {
      colorscale: colours.map((colour, n) => [n / (colours.length - 1), colour]),
      cmin: low,
      cmax: high,
      colorbar: { title: { text: text(label), side: "right" }, thickness: 12, len: 0.8, x: 1 },
    },
    scene: {
      xaxis: sceneAxis(view, 0),
      yaxis: sceneAxis(view, 1),
      zaxis: sceneAxis(view, 2),
      aspectmode: "cube",
      dragmode: "orbit",
      camera: { eye: vector(view.towards_eye, 1.2), up: vector(shape.up) },
    },
  });
}

function seriesTrace({ kind, x, y, colour, name, labels }) {
  // Plotly leaves a margin only around markers.
  const padded = { mode: "lines+markers", marker: { size: 1, opacity: 0 } };
  const style = {
    line: { line: { color: colour, width: 1 } },
    dashed: { line: { color: colour, width: 1.5, dash: "dash" }, ...padded },
    bar: { line: { color: colour, width: 5 }, ...padded },
    area: { line: { width: 0, color: colour }, fill: "toself", fillcolor: colour },
    dots: {
      mode: "markers",
      marker: { color: colour, size: x.length > 100 ? 3.5 : 7, opacity: x.length > 100 ? 0.6 : 1 },
      text: labels?.map(text),
      hoverinfo: labels ? "x+y+text" : "x+y",
    },
  }[kind];
  const legend = { name: text(name ?? ""), showlegend: name !== null };
  return { type: "scatter", mode: "lines", x, y, hoverinfo: "skip", ...legend, ...style };
}

function drawChart(element, chart) {
  const axis = (label) => ({
    title: { text: text(label), standoff: 6 },
    automargin: true,
    zeroline: false,
    gridcolor: "#eef0f3",
    hoverformat: ".4~r",
  });
  const rows = chart.rows && {
    tickvals: [...chart.rows.keys()],
    ticktext: chart.rows.map(text),
    range: [chart.rows.length - 0.4, -0.6],
  };
  return plot(element, chart.series.map(seriesTrace), {
    margin: { l: 50, r: 10, t: 30, b: 42 },
    showlegend: true,
    legend: { orientation: "h", y: 1, yanchor: "bottom", font: { size: 11 } },
    xaxis: axis(chart.x_label),
    yaxis: { ...axis(chart.y_label), ...rows, scaleanchor: chart.equal_axes ? "x" : undefined },
  });
}

function plot(element, traces, layout) {
  const font = { family: "system-ui, sans-serif", size: 12, color: report.ink };
  const buttons = layout.scene ? ["orbitRotation", "zoom3d", "pan3d"] : ["resetScale2d"];
  return Plotly.react(element, traces, { font, ...layout }, {
    responsive: true,
    displaylogo: false,
    scrollZoom: false, // the wheel scrolls the page
    typesetMath: false,
    modeBarButtons: [[...buttons, "toImage"]], // and none that uploads the figure
  });
}

function add(parent, tag, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

// Lays a section out, and returns the function that draws it.
function prepare(element, section) {
  const panels = element.querySelector(".panels");
  const count = section.maps.length + section.charts.length;
  panels.classList.toggle("thirds", count === 3 || count > 4);
  const frame = (className) => (item) => {
    const figure = add(panels, "figure");
    add(figure, "h4", { textContent: item.title });
    return add(figure, "div", { className });
  };
  const maps = section.maps.map(frame("map"));
  const charts = section.charts.map(frame("chart"));
  section.charts.forEach(({ rows }, n) => {
    if (rows) charts[n].style.minHeight = `${90 + 14 * rows.length}px`;
  });

  const bar = element.querySelector(".views");
  const views = { ...shape.views, ...Object.fromEntries(section.views) };
  const buttons = Object.entries(maps.length ? views : {}).map(([name, view]) =>
    add(bar, "button", { textContent: name, onclick: () => show(name, view) }),
  );
  if (maps.length) add(bar, "span", { textContent: "Drag to rotate; point to read a value." });

  function show(name, view) {
    for (const button of buttons) button.ariaPressed = String(button.textContent === name);
    return Promise.all(maps.map((map, n) => drawMap(map, section.maps[n], view)));
  }

  function turnTogether(map) {
    map.on("plotly_relayout", ({ "scene.camera": camera }) => {
      // Unlike relayout, update raises no event that would come back here.
      for (const other of camera ? maps.filter((each) => each !== map) : []) {
        Plotly.update(other, {}, { "scene.camera": structuredClone(camera) });
      }
    });
  }

  async function draw() {
    const drawing = charts.map((chart, n) => drawChart(chart, section.charts[n]));
    await Promise.all([...drawing, maps.length && show(...section.views[0])]);
    maps.forEach(turnTogether);
  }
  let drawn;
  return () => (drawn ??= draw());
}

// Each map takes a WebGL context, of which browsers allow 16. A report has at most 9 maps, a change
// of view reuses their contexts, charts are SVG, and nothing is drawn until it nears the screen.
const drawers = Object.entries(report.sections).map(([name, section]) => {
  const element = document.getElementById(name);
  const draw = prepare(element, section);
  const whenSeen = (entries) => entries.some((entry) => entry.isIntersecting) && draw();
  new IntersectionObserver(whenSeen, { rootMargin: "300px" }).observe(element);
  return draw;
});

function drawAll() {
  return Promise.all(drawers.map((draw) => draw()));
}
addEventListener("beforeprint", drawAll);
