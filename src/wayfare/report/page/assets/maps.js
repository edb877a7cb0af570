// The controls around each Bokeh plot. Positions are Web Mercator metres; a box is [west, south, east, north].
const EARTH_RADIUS = 6378137;

class MapView {
  constructor(frame, view, views) {
    Object.assign(this, { frame, view, plot: view.model });
    const menu = frame.querySelector("select");
    const reset = () => this.fit(views[menu.selectedIndex].slice(1));
    menu.append(...views.map(([name]) => element("option", {}, name)));
    menu.hidden = views.length < 2;
    menu.onchange = reset;
    for (const button of frame.querySelectorAll("[data-zoom]")) {
      button.onclick = () => (button.dataset.zoom ? this.zoom(Number(button.dataset.zoom)) : reset());
    }
    this.plot.y_range.change.connect(() => this.label());
    this.plot.x_range.change.connect(() => this.label());
    reset();
    new ResizeObserver(() => this.zoom(1)).observe(frame);
    // A canvas keeps its size on screen when the page is laid out for paper; a picture of it does not.
    addEventListener("beforeprint", () => (frame.querySelector("img").src = view.export().canvas.toDataURL()));
  }

  source(name) {
    return this.plot.document.get_model_by_name(name);
  }

  /** Call `listen` with the row that was clicked, or null after a click on bare ground. */
  onPick(name, listen) {
    const { selected, data: columns } = this.source(name);
    selected.properties.indices.change.connect(() => {
      const at = [...selected.indices].at(-1);
      listen(at === undefined ? null : Object.fromEntries(Object.entries(columns).map(([key, all]) => [key, all[at]])));
    });
  }

  get extent() {
    const { x_range: across, y_range: up } = this.plot;
    return { x: (across.start + across.end) / 2, y: (up.start + up.end) / 2, width: across.end - across.start };
  }

  get shape() {
    return this.frame.clientHeight / this.frame.clientWidth || 1;
  }

  look(x, y, width) {
    const height = width * this.shape;
    this.plot.x_range.setv({ start: x - width / 2, end: x + width / 2 });
    this.plot.y_range.setv({ start: y - height / 2, end: y + height / 2 });
  }

  fit([west, south, east, north]) {
    const y = (south + north) / 2;
    const narrowest = 700 * Math.cosh(y / EARTH_RADIUS);
    this.look((west + east) / 2, y, 1.2 * Math.max(east - west, (north - south) / this.shape, narrowest));
  }

  zoom(factor) {
    const { x, y, width } = this.extent;
    this.look(x, y, Math.min(Math.max(width * factor, 50), 1e8));
  }

  /** The scale bar and the position, both true at the centre. */
  label() {
    const { x, y, width } = this.extent;
    const metres = width / Math.cosh(y / EARTH_RADIUS);
    const magnitude = 10 ** Math.floor(Math.log10(metres / 4));
    const bar = magnitude * ([5, 2].find((size) => size * magnitude <= metres / 4) ?? 1);
    const scale = this.frame.querySelector(".scale");
    scale.textContent = lengthText(bar);
    scale.style.width = `${(100 * bar) / metres}%`;
    const lat = (Math.atan(Math.sinh(y / EARTH_RADIUS)) * 180) / Math.PI;
    const turns = x / (2 * Math.PI * EARTH_RADIUS);
    const lon = 360 * (turns - Math.round(turns));
    const degrees = (angle, sides) => `${Math.abs(angle).toFixed(2)}°${sides[Number(angle < 0)]}`;
    this.frame.querySelector(".centre").textContent = `${degrees(lat, "NS")} ${degrees(lon, "EW")}`;
  }
}

for (const [name, { item, views }] of Object.entries(data.maps)) {
  const frame = byId(`map-${name}`);
  const [view] = await Bokeh.embed.embed_item(item, frame.querySelector(".canvas"));
  maps[name] = new MapView(frame, view, views);
}

for (const [name, source] of [["places", "cells"], ["flows", "flows"]]) {
  const caption = byId(`picked-${name}`);
  const hint = caption?.textContent;
  maps[name]?.onPick(source, (row) => {
    caption.textContent = row?.tip ?? hint;
    caption.classList.toggle("made", Boolean(row));
  });
}
