
// Pan, zoom and pick. Maps side by side move together.
const drawings = [...document.querySelectorAll(".map")];
const [homeX, homeY, homeWidth, homeHeight] = drawings[0].getAttribute("viewBox").split(" ").map(Number);
const view = { x: homeX, y: homeY, size: 1 };

function look(x, y, size) {
  Object.assign(view, { x, y, size });
  for (const drawing of drawings) {
    drawing.setAttribute("viewBox", `${x} ${y} ${homeWidth * size} ${homeHeight * size}`);
    drawing.classList.toggle("zoomed", size !== 1);
    const pixel = (homeWidth * size) / drawing.clientWidth;
    drawing.querySelector("pattern").setAttribute("patternTransform", `rotate(45) scale(${pixel})`);
    const { style } = drawing.closest(".panel");
    style.setProperty("--pixel", pixel);
    style.setProperty("--across", `${drawing.clientWidth}px`);
  }
}

/** Zoom about a point, given as shares of the frame's width and height. */
function zoom(factor, across = 0.5, down = 0.5) {
  const size = Math.min(Math.max(view.size * factor, 1 / 64), 64);
  look(view.x + across * homeWidth * (view.size - size), view.y + down * homeHeight * (view.size - size), size);
}

function pick(drawing, shape) {
  drawing.querySelector(".chosen")?.remove();
  drawing.closest(".panel").querySelector(".picked").textContent = shape.dataset.tip ?? "";
  if (!shape.dataset.tip) return;
  const outline = document.createElementNS(drawing.namespaceURI, "path");
  outline.setAttribute("d", shape.getAttribute("d"));
  outline.classList.add("chosen");
  drawing.append(outline);
}

for (const drawing of drawings) {
  let last, dragged;
  drawing.onpointerdown = (event) => ([last, dragged] = [event, 0]);
  drawing.onpointermove = (event) => {
    if (!event.buttons || !last) return;
    const [right, down] = [event.clientX - last.clientX, event.clientY - last.clientY];
    const pixel = (homeWidth * view.size) / drawing.clientWidth;
    [last, dragged] = [event, dragged + Math.hypot(right, down)];
    look(view.x - right * pixel, view.y - down * pixel, view.size);
  };
  drawing.onpointerleave = () => (last = null);
  drawing.onclick = ({ target }) => dragged > 4 || pick(drawing, target);
  drawing.onwheel = (event) => {
    if (!event.ctrlKey) return; // a bare wheel scrolls the page
    event.preventDefault();
    const { left, top, width, height } = drawing.getBoundingClientRect();
    zoom(event.deltaY > 0 ? 1.2 : 1 / 1.2, (event.clientX - left) / width, (event.clientY - top) / height);
  };
}
for (const button of document.querySelectorAll("[data-zoom]")) {
  button.onclick = () => (button.dataset.zoom ? zoom(Number(button.dataset.zoom)) : look(homeX, homeY, 1));
}
new ResizeObserver(() => zoom(1)).observe(drawings[0]);
