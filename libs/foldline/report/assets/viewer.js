// The 3D view. A model is parsed when it is first displayed.
class Viewer {
  static HIGHLIGHT_COLOUR = "#c2188b";
  static UNSELECTED_COLOUR = "#dfe3e9";
  static ROTATION_STEP_DEGREES = 15;
  static ZOOM_FACTOR = 1.25;

  // Throws an error if WebGL is unavailable. `onHover` and `onClick` receive a residue's position, from 1.
  constructor(element, models, { onHover, onClick }) {
    Object.assign(this, { models, onHover, onClick, parsedModels: new Map() });
    // Rendering at twice the size is smooth enough, and much cheaper than antialiasing without a GPU.
    const quality = { antialias: false, upscale: true, cartoonQuality: models[0].plddt.length > 700 ? 4 : 10 };
    this.scene = $3Dmol.createViewer(element, { backgroundColor: "white", hoverDuration: 50, ...quality });
    // 3Dmol.js cancels every wheel event that reaches its canvas. A trackpad's pinch sets ctrlKey.
    element.addEventListener("wheel", (event) => event.ctrlKey || event.stopPropagation(), { capture: true });
  }

  parseModel(index, pdbText) {
    const { motion, secondary_structure: secondaryStructure } = this.models[index];
    const model = this.scene.addModel(pdbText, "pdb", { noComputeSecondaryStructure: true });
    let position = 0;
    for (const atom of model.selectedAtoms({})) {
      const { x, y, z } = atom;
      const resi = (atom.resi = atom.atom === "N" ? ++position : position);  // a file may start at any number
      [atom.x, atom.y, atom.z] = motion.map(([a, b, c, translation]) => a * x + b * y + c * z + translation);
      const code = secondaryStructure[resi - 1];
      atom.ss = { H: "h", E: "s" }[code] ?? "c";
      atom.ssbegin = atom.ss !== "c" && secondaryStructure[resi - 2] !== code;
      atom.ssend = atom.ss !== "c" && secondaryStructure[resi] !== code;
    }
    model.setHoverable({}, true, (atom) => this.onHover(atom.resi), () => this.onHover(null));
    model.setClickable({}, true, (atom) => this.onClick(atom.resi));
    this.parsedModels.set(index, model);
  }

  // `pdbTexts` maps the index of each visible model to its text. `getColour` maps a position to a CSS colour.
  // One or two `selectedResidues` are drawn as sticks; more keep their colours, and the other residues turn grey.
  render(pdbTexts, { modelIndex, getColour, selectedResidues, showSideChains, showDisulfides, shouldZoom }) {
    const isFirstRender = !this.parsedModels.size;
    for (const [index, text] of pdbTexts) if (!this.parsedModels.has(index)) this.parseModel(index, text);
    for (const [index, model] of this.parsedModels) {
      model.setStyle({}, pdbTexts.has(index) ? { cartoon: { color: "#aab3c0", style: "trace", thickness: 0.2 } } : {});
    }
    const model = this.parsedModels.get(modelIndex);
    const isRange = selectedResidues.size > 2;
    const isSelected = ({ resi }) => selectedResidues.has(resi);
    const colorfunc = (atom) => (isRange && !isSelected(atom) ? Viewer.UNSELECTED_COLOUR : getColour(atom.resi));
    const sideChain = { not: { atom: ["N", "C", "O", "OXT"] } };
    model.setStyle({}, { cartoon: { colorfunc, arrows: true } });
    if (showSideChains) model.setStyle(sideChain, { stick: { colorfunc, radius: 0.15 } }, true);
    const cysteines = showDisulfides ? this.models[modelIndex].disulfides.flat() : [];
    if (cysteines.length) {
      model.setStyle({ resi: cysteines, ...sideChain }, { stick: { colorfunc: () => "#b8860b", radius: 0.3 } }, true);
    }
    if (!isRange) {
      const stick = { colorfunc: () => Viewer.HIGHLIGHT_COLOUR, radius: 0.35 };
      model.setStyle({ predicate: isSelected }, { stick }, true);
    }
    if (isFirstRender || shouldZoom) this.scene.zoomTo(isRange ? { model, predicate: isSelected } : { model });
    this.scene.render();
  }

  centreModel(index) {
    if (this.parsedModels.has(index)) this.scene.zoomTo({ model: this.parsedModels.get(index) }).render();
  }

  // `direction` is 1 to zoom in and -1 to zoom out.
  zoomView(direction) {
    this.scene.zoom(Viewer.ZOOM_FACTOR ** direction);
  }

  // `axis` is "x" or "y" of the screen, and `direction` is 1 or -1.
  rotateView(axis, direction) {
    this.scene.rotate(direction * Viewer.ROTATION_STEP_DEGREES, `v${axis}`);
  }

  getImageUrl() {
    return this.scene.pngURI();
  }
}
