// Selecting a place on the report's map: list and mark the places most like it, and chart its visiting hours.
// The areas (merged regions, then places) are numbered through all layers of data, in order.

const LISTED = 8;
const MOST_MARKED = 200;
const MARKED_SHARE = 0.02;
const HOURS = 24;
const MARK_COLOUR = "#c8321e";

const areaLayers = () => map.layers.filter((layer) => !layer.base);
const counted = (number) => number.toLocaleString("en");
const centreOf = (number) => [map.data.centres[2 * number], northing(map.data.centres[2 * number + 1])];

function areaAt(number) {
  for (const layer of areaLayers()) {
    if (number < layer.count) return { layer, feature: number };
    number -= layer.count;
  }
}

function numberOf({ layer, feature }) {
  const layers = areaLayers();
  return layers.slice(0, layers.indexOf(layer)).reduce((sum, below) => sum + below.count, feature);
}

function detailOf(number, name) {
  const { layer, feature } = areaAt(number);
  return layer.detail(feature, name);
}

const nameOf = (number) => (detailOf(number, "Near") ? `Near ${detailOf(number, "Near")}` : coordinatesText(centreOf(number)));

function landUseOf(number) {
  const { layer, feature } = areaAt(number);
  const view = layer.views.find(({ title }) => title === "Land use");
  const isLabelled = view && view.codes[feature] < view.swatches.length - 1; // the last swatch is for no label
  return isLabelled ? view.swatches[view.codes[feature]].label : "";
}

/** The categories and the land use of an area, where they are known. */
const kindOf = (number) => [...map.data.categories.map((name) => detailOf(number, name)), landUseOf(number)].filter(Boolean).join(" · ");

/** Along the surface of the globe. */
function metresBetween(...numbers) {
  const [[lonA, latA], [lonB, latB]] = numbers.map((number) => [...map.data.centres.subarray(2 * number, 2 * number + 2)].map(radians));
  const haversine = Math.sin((latB - latA) / 2) ** 2 + Math.cos(latA) * Math.cos(latB) * Math.sin((lonB - lonA) / 2) ** 2;
  return (2 * Math.asin(Math.sqrt(haversine)) * METRES_A_DEGREE) / radians(1);
}

/** The cosine of every place with the chosen area. Regions and the area itself get minus infinity. */
function similarities(chosen) {
  const { vectors, width, regions } = map.data;
  const query = vectors.subarray(chosen * width, (chosen + 1) * width);
  const queryLength = Math.hypot(...query);
  const cosines = new Float32Array(vectors.length / width).fill(-Infinity);
  for (let area = regions, at = regions * width; area < cosines.length; area++) {
    let dot = 0;
    let squares = 0;
    for (let i = 0; i < width; i++, at++) {
      dot += vectors[at] * query[i];
      squares += vectors[at] * vectors[at];
    }
    if (area !== chosen) cosines[area] = dot / (Math.sqrt(squares) * queryLength || 1);
  }
  return cosines;
}

/** The places to mark, most similar first, as { number, similarity }. */
function mostSimilar(chosen) {
  const cosines = similarities(chosen);
  const wanted = clamp(Math.round(MARKED_SHARE * (cosines.length - map.data.regions)), LISTED, MOST_MARKED);
  const least = Math.max(cosines.toSorted().at(-wanted) ?? -Infinity, -Number.MAX_VALUE);
  const found = [];
  cosines.forEach((similarity, number) => similarity >= least && found.push({ number, similarity }));
  return found.sort((a, b) => b.similarity - a.similarity).slice(0, wanted);
}

function hoursChart(number) {
  const visits = [...map.data.hours.subarray(2 * HOURS * number, 2 * HOURS * (number + 1))];
  const most = Math.max(...visits, 1);
  const bar = (count, hour) => element("i", { title: `${hour}:00 to ${hour + 1}:00: ${count}`, style: `height: ${(100 * count) / most}%` });
  const bars = (from) => element("div", { className: "bars" }, ...visits.slice(from, from + HOURS).map(bar));
  const spans = (className, ...texts) => element("div", { className }, ...texts.map((text) => element("span", {}, text)));
  const ticks = () => spans("ticks", "0h", "6h", "12h", "18h");
  const rows = [
    [spans(""), spans("", "Visits, Monday to Friday"), spans("", "Saturday and Sunday")],
    [spans("axis", counted(most), "0"), bars(0), bars(HOURS)],
    [spans(""), ticks(), ticks()],
  ];
  return element("div", { className: "hours" }, ...rows.flat());
}

function similarTable(chosen, similar) {
  const row = (tag, first, ...cells) => element("tr", {}, element(tag, { className: "text" }, ...first), ...cells.map((cell) => element(tag, {}, cell)));
  const rows = similar.slice(0, LISTED).map(({ number, similarity }, rank) => {
    const onclick = () => {
      map.camera.place(centreOf(number));
      select(number);
      byId("selection").firstChild.focus();
    };
    const link = element("button", { className: "link", title: detailOf(number, "Id"), onclick }, nameOf(number));
    const figures = [similarity.toFixed(2), distanceText(metresBetween(chosen, number)), counted(detailOf(number, "Visitors"))];
    return row("td", [element("b", {}, rank + 1), link, element("small", {}, kindOf(number))], ...figures);
  });
  return element("table", {}, row("th", ["Most similar places"], "Similarity", "Away", "Visitors"), ...rows);
}

function similarNote(similar) {
  const least = map.data.minVisitors;
  if (!similar.length) return `No other place has ${least} or more visitors of its own, so none is listed.`;
  const marked = `Similarity runs from −1 to 1. The black dot is this place, and red dots mark the ${similar.length} most like it.`;
  if (least === 1) return marked;
  const command = `“hierembed similar” also lists rarer ones, unless it is given `;
  const option = element("code", {}, `--min-visitors ${least}`);
  return element("span", {}, `${marked} Only places with ${least} or more visitors are compared here; ${command}`, option, ".");
}

function drawMarks(pen, chosen, similar) {
  const dot = (number, radius, fillStyle, text = "") => {
    const [x, y] = map.camera.toPixel(centreOf(number));
    Object.assign(pen, { fillStyle, strokeStyle: "white", lineWidth: 1.5 }).beginPath();
    pen.arc(x, y, radius, 0, 2 * Math.PI);
    pen.fill();
    pen.stroke();
    Object.assign(pen, { fillStyle: "white", font: "bold 11px system-ui, sans-serif", textAlign: "center", textBaseline: "middle" });
    pen.fillText(text, x, y + 0.5);
  };
  const { layer, feature } = areaAt(chosen);
  map.stroke(pen, layer.outlineOf(feature), "black", 2);
  for (const [rank, { number }] of [...similar.entries()].reverse()) {
    if (rank < LISTED) dot(number, 9, MARK_COLOUR, rank + 1);
    else dot(number, 4, MARK_COLOUR);
  }
  dot(chosen, 7, "black");
}

/** Show an area by its number; with none, clear the selection. */
function select(chosen) {
  const panel = byId("selection");
  panel.hidden = chosen === undefined;
  if (panel.hidden) return map.highlight();
  const similar = mostSimilar(chosen);
  const [merged, visits, visitors, id] = ["Merged places", "Visits", "Visitors", "Id"].map((name) => detailOf(chosen, name));
  const facts = [merged && `A region of ${counted(merged)} rare places`, kindOf(chosen), `${counted(visits)} visits by ${counted(visitors)} people`];
  const position = detailOf(chosen, "Near") ? `${coordinatesText(centreOf(chosen))} · ` : "";
  panel.replaceChildren(
    element("h2", { tabIndex: -1 }, nameOf(chosen), element("button", { onclick: () => map.select() }, "Clear")),
    element("p", {}, facts.filter(Boolean).join(" · "), element("small", {}, `${position}Id ${id}`)),
    hoursChart(chosen),
    ...(similar.length ? [similarTable(chosen, similar)] : []),
    element("p", {}, element("small", {}, similarNote(similar))),
  );
  panel.parentElement.scrollTop = 0;
  map.highlight((pen) => drawMarks(pen, chosen, similar));
}

map.onSelect = (hit) => select(hit && numberOf(hit));
