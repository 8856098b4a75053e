// Connects the viewer, the plots and the sequence. Models are indexed from 0. A residue is its position, from 1, and
// only text has the target's own numbering. A range is [first, last], inclusive.
const getElement = (id) => document.getElementById(id);
const data = JSON.parse(getElement("data").textContent);
const controls = getElement("controls").elements;
const letters = [...document.querySelectorAll("#letters i")];
const residueCount = letters.length;
const numberOffset = data.first_number - 1;
const getBand = (plddt) => data.bands.find((band) => plddt >= band.low);
const getResidueName = (residue) => data.sequence[residue - 1] + (residue + numberOffset);
const getModelIndex = () => Number(document.querySelector("#models :checked").value);
const getModel = () => data.models[getModelIndex()];
const createRange = (a, b) => [Math.min(a, b), Math.max(a, b)];
const formatRange = (range) => [...new Set(range)].map((residue) => residue + numberOffset).join("–");
const formatRanges = (ranges) => ranges.map(formatRange).join(", ");
const SECONDARY_STRUCTURE_NAMES = { H: "helix", E: "strand" };
const MIN_REGION_LENGTH = 3;
let selectedRanges = [];
let cursorResidue = null;
let viewer = null;
let renderCount = 0;
let isZoomPending = false;

function decompressBase64(text) {
  const bytes = Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip")));
}

const getPdbText = (index) => (data.models[index].text ??= decompressBase64(data.models[index].pdb).text());

// Returns the ranges in a text such as "1-9, 77", or null if it is invalid.
function parseRanges(text) {
  const parts = text.replace(/\s*[-–]\s*/g, "-").split(/[\s,;]+/).filter(Boolean);
  const ranges = parts.map((part) => {
    const [, first, last = first] = /^(\d+)(?:-(\d+))?$/.exec(part) ?? [];
    return first && createRange(first - numberOffset, last - numberOffset);
  });
  return ranges.every((range) => range && range[0] >= 1 && range[1] <= residueCount) ? ranges : null;
}

// Returns the ranges of the `values` that satisfy `predicate`, joined across gaps of up to `maxGap` residues.
function findRanges(values, predicate, maxGap = 0) {
  const ranges = [];
  for (const [index, value] of [...values].entries()) {
    if (!predicate(value)) continue;
    if (ranges.length && index - ranges.at(-1)[1] <= maxGap) ranges.at(-1)[1] = index + 1;
    else ranges.push([index + 1, index + 1]);
  }
  return ranges;
}

function findLowConfidenceRanges() {
  const threshold = Number(getElement("low-confidence").dataset.threshold);
  const ranges = findRanges(getModel().plddt, (plddt) => plddt < threshold, MIN_REGION_LENGTH - 1);
  return ranges.filter(([first, last]) => last - first + 1 >= MIN_REGION_LENGTH);
}

function listResidues(ranges) {
  return new Set(ranges.flatMap(([first, last]) => Array.from({ length: last - first + 1 }, (_, n) => first + n)));
}

function describeResidue(residue) {
  const plddt = getModel().plddt[residue - 1];
  const parts = [`${getResidueName(residue)}: pLDDT ${plddt.toFixed(2)} (${getBand(plddt).name})`];
  if (data.disorder.length) parts.push(`disorder ${data.disorder[residue - 1].toFixed(3)}`);
  if (data.coverage.length) parts.push(`MSA depth ${data.coverage[residue - 1]}`);
  parts.push(SECONDARY_STRUCTURE_NAMES[getModel().secondary_structure[residue - 1]]);
  return parts.filter(Boolean).join(" · ");
}

function describeSelection() {
  const residues = [...listResidues(selectedRanges)];
  if (residues.length <= 2) return residues.map(describeResidue).join("; ");
  const meanPlddt = residues.reduce((sum, residue) => sum + getModel().plddt[residue - 1], 0) / residues.length;
  return `Residues ${formatRanges(selectedRanges)}: mean pLDDT ${meanPlddt.toFixed(2)}`;
}

function setCursor(residue) {
  cursorResidue = residue;
  getElement("residue").textContent = describeResidue(residue);
  getElement("along").style.setProperty("--cursor-visibility", "visible");
  getElement("along").style.setProperty("--cursor", `${(100 * (residue - 0.5)) / residueCount}%`);
}

function setCaption(hoveredResidue) {
  getElement("caption").textContent = hoveredResidue ? describeResidue(hoveredResidue) : describeSelection();
}

// Shades `ranges` on every track and map, through the colour stops of a CSS gradient.
function renderSelectionOverlay(ranges) {
  const residues = listResidues(ranges);
  const stops = findRanges(letters.keys(), (index) => residues.has(index + 1)).map(([first, last]) => {
    const [start, end] = [first - 1, last].map((edge) => `${(100 * edge) / residueCount}%`);
    return `transparent ${start}, var(--selection) ${start} ${end}, transparent ${end}`;
  });
  document.body.style.setProperty("--selection-stops", stops.join(", ") || "transparent, transparent");
}

// Floats the viewer over the page while there is a selection and the viewer's own position is out of view.
function updateViewerDock() {
  const { top, bottom, height } = getElement("viewer-slot").getBoundingClientRect();
  const isOutOfView = Math.min(bottom, innerHeight) - Math.max(top, 0) < 0.6 * Math.min(height, innerHeight);
  getElement("viewer-panel").classList.toggle("docked", Boolean(viewer && selectedRanges.length && isOutOfView));
}

// The docked viewer takes the half of the window that `sourceElement` is not in.
function setSelection(ranges, sourceElement) {
  const getSize = (selection) => listResidues(selection).size;
  isZoomPending ||= getSize(ranges) > 2 || getSize(selectedRanges) > 2;
  selectedRanges = ranges;
  controls.residues.value = formatRanges(ranges);
  controls.residues.setCustomValidity("");
  if (sourceElement) {
    const { top, bottom } = sourceElement.getBoundingClientRect();
    getElement("viewer-panel").classList.toggle("at-top", top + bottom > innerHeight);
  }
  updateViewerDock();
  renderPage();
}

function toggleSelection(ranges, sourceElement) {
  setSelection(String(ranges) === String(selectedRanges) ? [] : ranges, sourceElement);
}

function getColourFunction() {
  const { plddt, secondary_structure: secondaryStructure } = getModel();
  const rainbow = new $3Dmol.Gradient.ROYGB(residueCount, 1);
  const disorder = new $3Dmol.Gradient.CustomLinear(0, 1, ["#bfe3dc", "#8a55b8", "#3d1466"]);
  return {
    confidence: (residue) => getBand(plddt[residue - 1]).colour,
    disorder: (residue) => disorder.valueToHex(data.disorder[residue - 1]),
    structure: (residue) => ({ H: "#d1495b", E: "#edae49" })[secondaryStructure[residue - 1]] ?? "#9aa5b4",
    rainbow: (residue) => rainbow.valueToHex(residue),
  }[controls.colouring.value];
}

function renderLowConfidenceButtons() {
  const buttons = findLowConfidenceRanges().map((range) => {
    const button = Object.assign(document.createElement("button"), { type: "button", className: "range" });
    button.textContent = button.dataset.ranges = formatRanges([range]);
    return button;
  });
  getElement("low-confidence").replaceChildren(...(buttons.length ? buttons : ["none"]));
}

async function renderPage() {
  const modelIndex = getModelIndex();
  const renderNumber = ++renderCount;
  const selectedResidues = listResidues(selectedRanges);
  document.body.ariaBusy = "true";
  getElement("model-number").textContent = modelIndex + 1;
  document.querySelectorAll(".plddt").forEach((line, index) => line.classList.toggle("selected", index === modelIndex));
  for (const element of document.querySelectorAll("[data-model]")) element.hidden = element.dataset.model != modelIndex;
  for (const legend of document.querySelectorAll("[data-colouring]")) {
    legend.hidden = legend.dataset.colouring !== controls.colouring.value;
  }
  for (const button of document.querySelectorAll(".range")) {
    button.ariaPressed = String(parseRanges(button.dataset.ranges)) === String(selectedRanges);
  }
  for (const [index, letter] of letters.entries()) {
    letter.className = getBand(getModel().plddt[index]).letter + (selectedResidues.has(index + 1) ? " selected" : "");
  }
  getElement("clear-selection").hidden = !selectedRanges.length;
  renderSelectionOverlay(selectedRanges);
  setCaption();
  if (cursorResidue) setCursor(cursorResidue);
  const visibleIndices = controls.overlay.checked ? [...data.models.keys()] : [modelIndex];
  const pdbTexts = new Map(await Promise.all(visibleIndices.map(async (index) => [index, await getPdbText(index)])));
  if (renderNumber !== renderCount) return;
  viewer?.render(pdbTexts, {
    modelIndex,
    selectedResidues,
    getColour: getColourFunction(),
    showSideChains: controls.sticks.checked,
    showDisulfides: Boolean(controls.disulfides?.checked),
    shouldZoom: isZoomPending,
  });
  isZoomPending = false;
  document.body.ariaBusy = "false";
}

// `getClickRanges` maps the ranges of a click, which are single residues, to those that it selects.
function addRangeSelection(element, { stride = 1, getClickRanges = (ranges) => ranges, ...options }) {
  addPlotCursor(element, {
    ...options,
    onCancel: () => renderSelectionOverlay(selectedRanges),
    onSelect(anchor, cursor, isFinal) {
      const ranges = cursor.map((cell, axis) => createRange(anchor[axis] * stride + 1, cell * stride + 1));
      const merged = findRanges(letters.keys(), (n) => ranges.some(([first, last]) => first <= n + 1 && n < last));
      if (!isFinal) renderSelectionOverlay(merged);
      else if (String(anchor) === String(cursor)) toggleSelection(getClickRanges(merged), element);
      else setSelection(merged, element);
    },
  });
}

async function initializeMap(name) {
  const canvas = getElement(name);
  const bytes = new Uint8Array(await decompressBase64(data.maps[name]).arrayBuffer());
  const cellCount = drawMap(canvas, bytes, data.steps);
  const map = canvas.parentElement;
  addRangeSelection(map, {
    dimensionCount: 2,
    cellCount,
    stride: data.stride,
    onMove([column, row]) {
      const value = bytes[row * cellCount + column] / data.steps;
      const isCapped = name === "distances" && value >= canvas.dataset.maximum;
      const names = [row, column].map((cell) => getResidueName(cell * data.stride + 1)).join(" and ");
      getElement(`${name}-pair`).textContent = `${names}: ${value.toFixed(1)} Å${isCapped ? " or more" : ""}`;
      map.style.setProperty("--column", `${(100 * (column + 0.5)) / cellCount}%`);
      map.style.setProperty("--row", `${(100 * (row + 0.5)) / cellCount}%`);
    },
  });
}

// A click inside one of the regions that the track's data-regions element lists selects the whole region.
function initializeTrack(track) {
  addRangeSelection(track, {
    dimensionCount: 1,
    cellCount: residueCount,
    onMove([index]) {
      setCursor(index + 1);
      Object.assign(track, { ariaValueNow: index + 1, ariaValueText: describeResidue(index + 1) });
    },
    getClickRanges([[residue]]) {
      const buttons = getElement(track.dataset.regions)?.querySelectorAll(".range") ?? [];
      const regions = [...buttons].map((button) => parseRanges(button.dataset.ranges));
      return regions.find((ranges) => listResidues(ranges).has(residue)) ?? [[residue, residue]];
    },
  });
}

function saveModelFile(modelIndex, extension, url) {
  const targetName = document.querySelector("h1").textContent.replace(/[^\p{L}\p{M}\p{N}.+-]+/gu, "_").slice(0, 60);
  const download = `${targetName}_model_${modelIndex + 1}.${extension}`;
  Object.assign(document.createElement("a"), { download, href: url }).click();
}

function handleViewerKey(event) {
  const stepResidue = (offset) => {
    const residue = clampValue((selectedRanges[0]?.[0] ?? 0) + offset, 1, residueCount);
    setSelection([[residue, residue]]);
  };
  const action = {
    ArrowLeft: () => viewer.rotateView("y", -1),
    ArrowRight: () => viewer.rotateView("y", 1),
    ArrowUp: () => viewer.rotateView("x", -1),
    ArrowDown: () => viewer.rotateView("x", 1),
    "+": () => viewer.zoomView(1),
    "=": () => viewer.zoomView(1),
    "-": () => viewer.zoomView(-1),
    Home: () => viewer.centreModel(getModelIndex()),
    n: () => stepResidue(1),
    p: () => stepResidue(-1),
  }[event.key];
  if (!action || !viewer || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  action();
}

function applyTypedRanges() {
  const ranges = parseRanges(controls.residues.value);
  if (ranges) return setSelection(ranges, controls.residues);
  controls.residues.setCustomValidity(`Enter numbers or ranges within ${formatRange([1, residueCount])}.`);
  controls.residues.reportValidity();
}

function addEventListeners() {
  getElement("controls").onsubmit = (event) => event.preventDefault();
  getElement("controls").onchange = ({ target }) => {
    if (target === controls.residues) return applyTypedRanges();
    if (target.name === "model") renderLowConfidenceButtons();
    renderPage();
  };
  getElement("models").onclick = ({ target }) => {
    if (!target.closest("label")) target.closest("tr")?.querySelector("input")?.click();
  };
  getElement("viewer").onkeydown = handleViewerKey;
  getElement("clear-selection").onclick = () => setSelection([]);
  controls.centre.onclick = () => viewer.centreModel(getModelIndex());
  controls["zoom-in"].onclick = () => viewer.zoomView(1);
  controls["zoom-out"].onclick = () => viewer.zoomView(-1);
  controls.picture.onclick = () => saveModelFile(getModelIndex(), "png", viewer.getImageUrl());
  controls.pdb.onclick = async () => {
    const index = getModelIndex();
    saveModelFile(index, "pdb", URL.createObjectURL(new Blob([await getPdbText(index)], { type: "chemical/x-pdb" })));
  };
  document.querySelectorAll(".track").forEach(initializeTrack);
  for (const [index, letter] of letters.entries()) {
    letter.onpointerenter = () => setCursor(index + 1);
    letter.onclick = ({ shiftKey }) => {
      const anchor = (shiftKey && selectedRanges[0]?.[0]) || index + 1;
      toggleSelection([createRange(anchor, index + 1)], letter);
    };
  }
  addEventListener("click", ({ target }) => {
    const button = target.closest(".range");
    if (button) toggleSelection(parseRanges(button.dataset.ranges), button);
  });
  addEventListener("keydown", ({ key }) => key === "Escape" && selectedRanges.length && setSelection([]));
  addEventListener("scroll", updateViewerDock, { passive: true });
  addEventListener("resize", updateViewerDock);
}

// A batch's index passes its sort order in the fragment, as #batch or #batch=pLDDT,descending.
function initializeBatchLink() {
  const match = /^#batch(?:=(.*))?$/.exec(location.hash);
  if (match) getElement("batch-link").hidden = false;
  if (match?.[1]) getElement("batch-link").hash = `sort=${match[1]}`;
}

try {
  viewer = new Viewer(getElement("viewer"), data.models, {
    onHover: setCaption,
    onClick: (residue) => toggleSelection([[residue, residue]]),
  });
} catch {
  getElement("no-viewer").hidden = false;
  for (const control of document.querySelectorAll("[data-needs-viewer]")) control.disabled = true;
}
// The site shows the report in a frame, under its own heading.
document.querySelector("header").hidden = location.hash === "#embedded";
addEventListeners();
initializeBatchLink();
renderLowConfidenceButtons();
Promise.all(Object.keys(data.maps).map(initializeMap)).then(renderPage);
