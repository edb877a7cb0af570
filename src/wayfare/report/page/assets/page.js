// What every page needs. The other scripts follow this one in the same module.
const data = JSON.parse(document.getElementById("page-data").textContent);
const maps = {};
const byId = (id) => document.getElementById(id);

/** A new element. Children that are strings become text, never markup. */
function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function lengthText(metres) {
  if (metres < 995) return `${Math.round(metres)} m`;
  return `${(metres / 1000).toLocaleString("en", { maximumFractionDigits: metres < 1e5 ? 1 : 0 })} km`;
}

function showTip({ target, clientX, clientY }) {
  const tip = byId("tip");
  const text = target.dataset?.tip;
  tip.hidden = !text;
  if (!text) return;
  tip.textContent = text;
  const above = clientY - tip.offsetHeight - 12;
  tip.style.left = `${Math.max(4, Math.min(clientX + 12, innerWidth - tip.offsetWidth - 20))}px`;
  tip.style.top = `${above < 4 ? clientY + 16 : above}px`;
}

addEventListener("pointermove", showTip);
addEventListener("pointerdown", showTip);
addEventListener("scroll", () => (byId("tip").hidden = true));
addEventListener("beforeprint", () => document.querySelectorAll("details:has(.numeric)").forEach((fold) => (fold.open = true)));
