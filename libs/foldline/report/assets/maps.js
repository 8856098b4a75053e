// Drawing of residue-pair maps, and pointer and keyboard input for maps and tracks.

// Draws a square matrix of `bytes`, in units of 1 / `stepsPerAngstrom` Å. Returns its row count.
function drawMap(canvas, bytes, stepsPerAngstrom) {
  const ramp = new OffscreenCanvas(256, 1).getContext("2d");
  const gradient = ramp.createLinearGradient(0, 0, canvas.dataset.maximum * stepsPerAngstrom, 0);
  const colours = canvas.dataset.colours.split(",");
  colours.forEach((colour, index) => gradient.addColorStop(index / (colours.length - 1), colour));
  ramp.fillStyle = gradient;
  ramp.fillRect(0, 0, 256, 1);
  const palette = new Uint32Array(ramp.getImageData(0, 0, 256, 1).data.buffer);
  const rowCount = (canvas.width = canvas.height = Math.sqrt(bytes.length));
  const image = new ImageData(rowCount, rowCount);
  const pixels = new Uint32Array(image.data.buffer);
  for (let index = 0; index < bytes.length; index++) pixels[index] = palette[bytes[index]];
  canvas.getContext("2d").putImageData(image, 0, 0);
  return rowCount;
}

const clampValue = (value, minimum, maximum) => Math.min(Math.max(value, minimum), maximum);

// Gives a plot a cursor of 1 coordinate (a track) or 2 (a map: column, row), each from 0 to `cellCount` - 1.
// `onMove(cursor)` follows the pointer and the arrow keys. `onSelect(anchor, cursor, isFinal)` reports a click or
// Enter, where both are equal, and a drag or Shift with an arrow key. `onCancel()` reports a drag that became a scroll.
function addPlotCursor(element, { dimensionCount, cellCount, onMove, onSelect, onCancel }) {
  let cursor = Array(dimensionCount).fill(0);
  let anchor = null;
  let isDragging = false;

  function moveCursor(coordinates) {
    cursor = coordinates.slice(0, dimensionCount).map((value) => clampValue(value, 0, cellCount - 1));
    onMove(cursor);
  }

  function followPointer(event) {
    const { left, top, width, height } = element.getBoundingClientRect();
    const fractions = [(event.clientX - left) / width, (event.clientY - top) / height];
    moveCursor(fractions.map((fraction) => Math.floor(fraction * cellCount)));
  }

  element.onpointerdown = (event) => {
    if (event.button) return;
    followPointer(event);
    [anchor, isDragging] = [cursor, true];
    element.setPointerCapture(event.pointerId);
  };
  element.onpointermove = (event) => {
    followPointer(event);
    if (isDragging && String(anchor) !== String(cursor)) onSelect(anchor, cursor, false);
  };
  element.onpointerup = () => {
    if (isDragging) onSelect(anchor, cursor, true);
    [anchor, isDragging] = [null, false];
  };
  element.onpointercancel = () => {
    [anchor, isDragging] = [null, false];
    onCancel();
  };
  element.onfocus = () => onMove(cursor);
  element.onkeydown = (event) => {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    const [ArrowUp, ArrowDown] = dimensionCount === 1 ? [[1], [-1]] : [[0, -1], [0, 1]];
    const offset = {
      ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp, ArrowDown, PageUp: [10, 10], PageDown: [-10, -10],
      Home: [-cellCount, -cellCount], End: [cellCount, cellCount],
    }[event.key];
    if (offset) {
      anchor = event.shiftKey ? (anchor ?? cursor) : null;
      moveCursor(cursor.map((value, axis) => value + offset[axis]));
      if (anchor) onSelect(anchor, cursor, true);
    } else if (event.key === "Enter" || event.key === " ") {
      onSelect(cursor, cursor, true);
    } else {
      return;
    }
    event.preventDefault();
  };
}
