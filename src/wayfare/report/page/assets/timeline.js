// A person's days. Times are minutes on the local clock since 1970; only one month is in the document at a time.
{
  const DAY = 1440;
  const MOST_ROUTES = 2500;
  const MOST_VISITS_LISTED = 200;
  const { rows, words, places, step, dated } = data.timeline;
  const map = maps.days;

  function decode(steps) {
    const track = { xs: [], ys: [] };
    for (let at = 0, x = 0, y = 0; at < steps.length; at += 2) {
      track.xs.push((x += steps[at] * step));
      track.ys.push((y += steps[at + 1] * step));
    }
    return track;
  }

  let clock = 0;
  const episodes = rows.map(([after, span, minutes, isTrip, word, place, metres, via, ...steps]) => {
    const [label, full] = words[word];
    const colour = isTrip || label === "home" ? full : `${full}80`; // stops are paler, so that trips stand out
    const [name, spot] = places[place] ?? [];
    const title = isTrip ? (words[via]?.[0] ?? label) : [...new Set([name, label])].filter((part) => part && part !== "stop").join(" · ");
    clock += after;
    return { begins: clock, ends: clock + span, minutes, isTrip, label, colour, place, metres, title: title || "stop", ...decode(spot ?? steps) };
  });

  const days = new Map();
  for (const episode of episodes) {
    const first = Math.floor(episode.begins / DAY);
    for (let day = first; day === first || day * DAY < episode.ends; day++) {
      if (!days.has(day)) days.set(day, []);
      days.get(day).push(episode);
    }
  }
  const allDays = [...days.keys()].sort((a, b) => a - b);

  const dateOf = (day) => new Date(day * DAY * 60000);
  const format = (options) => {
    const formatter = new Intl.DateTimeFormat("en-GB", { timeZone: "UTC", ...options });
    return (day) => formatter.format(dateOf(day));
  };
  const numbered = (day) => `Day ${allDays.indexOf(day) + 1}`;
  const monthName = dated ? format({ month: "long", year: "numeric" }) : () => "Survey days";
  const rowName = dated ? format({ weekday: "short", day: "numeric" }) : numbered;
  const dayName = dated ? format({ dateStyle: "full" }) : numbered;
  const shortName = dated ? format({ day: "2-digit", month: "short", year: "numeric" }) : numbered;
  const timeText = (minute) => new Date(minute * 60000).toISOString().slice(11, 16);

  function details({ minutes, metres }) {
    const duration = minutes < 60 ? `${minutes} min` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
    return [metres > 0 && lengthText(metres), minutes >= 0 && duration].filter(Boolean).join(", ");
  }

  const months = new Map();
  for (const day of allDays) {
    const name = monthName(day);
    if (!months.has(name)) months.set(name, []);
    months.get(name).push(day);
  }
  const menu = byId("month");
  const chosen = { day: null, place: null };

  function drawRow(day) {
    const pieces = (days.get(day) ?? []).map((episode) => {
      const [from, to] = [episode.begins, episode.ends].map((minute) => Math.min(Math.max(minute / DAY - day, 0), 1));
      const piece = element("i", { className: episode.isTrip ? "trip" : "stop", episode });
      piece.style.cssText = `left:${100 * from}%;width:${100 * (to - from)}%;background:linear-gradient(${episode.colour} 0 0) white`;
      piece.classList.toggle("dim", chosen.place !== null && episode.place !== chosen.place);
      piece.dataset.tip = `${timeText(episode.begins)}–${timeText(episode.ends)} ${episode.title}\n${details(episode)}`;
      return piece;
    });
    const strip = element("span", { className: "strip" }, ...pieces);
    const row = element("button", { className: "day", day }, element("span", {}, rowName(day)), strip);
    row.classList.toggle("weekend", dated && dateOf(day).getUTCDay() % 6 === 0);
    row.onclick = ({ target }) => chooseDay(day, target.episode);
    return row;
  }

  function drawMonth() {
    const tracked = months.get(menu.value);
    const span = Array.from({ length: tracked.at(-1) - tracked[0] + 1 }, (_, at) => tracked[0] + at);
    byId("rows").replaceChildren(...(dated ? span : tracked).map(drawRow));
    const shown = new Map(tracked.flatMap((day) => days.get(day)).map((one) => [`${one.isTrip} ${one.label}`, one]));
    const keys = [...shown.keys()].sort().map((key) => {
      const { isTrip, colour, label } = shown.get(key);
      return element("li", {}, element("i", { className: isTrip ? "trip" : "", style: `background:${colour}` }), label);
    });
    keys.push(element("li", {}, element("i", { className: "untracked" }), "no data"));
    document.querySelector("#timeline .legend").replaceChildren(...keys);
    for (const button of document.querySelectorAll("[data-turn]")) {
      button.disabled = !menu.options[menu.selectedIndex + Number(button.dataset.turn)];
    }
    markDay();
  }

  function markDay() {
    for (const row of byId("rows").children) row.classList.toggle("chosen", row.day === chosen.day);
  }

  function entry(episode, when, numeral, onclick) {
    const marker = element("b", { style: episode.isTrip ? `background:${episode.colour}` : "" }, numeral);
    const parts = [element("time", {}, when), marker, element("span", {}, episode.title), element("small", {}, details(episode))];
    return element("button", { className: episode.isTrip ? "trip" : "stop", onclick }, ...parts);
  }

  function chooseDay(day, focus) {
    const redraw = chosen.place !== null || (days.has(day) && menu.value !== monthName(day));
    Object.assign(chosen, { day, place: null });
    if (days.has(day)) menu.value = monthName(day);
    if (redraw) drawMonth();
    markDay();
    const all = days.get(day) ?? [];
    const pins = new Map(); // a place visited twice in the day keeps its number
    const entries = all.map((episode) => {
      const key = episode.place < 0 ? episode : episode.place;
      if (!episode.isTrip && !pins.has(key)) pins.set(key, { ...episode, numeral: String(pins.size + 1) });
      const when = timeText(Math.max(episode.begins, day * DAY));
      const line = entry(episode, when, episode.isTrip ? "" : pins.get(key).numeral, () => chooseDay(day, episode));
      line.classList.toggle("chosen", episode === focus);
      return line;
    });
    byId("itinerary-title").textContent = dayName(day) + (all.length ? "" : ": no data");
    byId("itinerary").replaceChildren(...entries);
    if (!map) return;
    map.source("places").selected.indices = [];
    drawDay(all.filter((episode) => episode.isTrip), [...pins.values()]);
    frame(focus?.isTrip ? [focus] : all);
  }

  const columns = (items, ...names) => Object.fromEntries(names.map((name) => [name, items.map((item) => item[name])]));

  function drawDay(trips, stops) {
    const pins = stops.filter((stop) => stop.xs.length).map(({ xs, ys, numeral }) => ({ x: xs[0], y: ys[0], text: numeral }));
    map.source("day").data = columns(trips, "xs", "ys", "colour");
    map.source("pins").data = columns(pins, "x", "y");
    map.source("numerals").data = columns(pins, "x", "y", "text");
  }

  function frame(shown) {
    const [xs, ys] = ["xs", "ys"].map((axis) => Float64Array.from(shown.flatMap((episode) => episode[axis])).sort());
    if (xs.length) map.fit([xs[0], ys[0], xs.at(-1), ys.at(-1)]);
  }

  function choosePlace(row) {
    if (!row) {
      if (chosen.place !== null) chooseDay(chosen.day);
      return;
    }
    chosen.place = row.place;
    const visits = episodes.filter((episode) => episode.place === row.place).reverse();
    const dayOf = (visit) => Math.floor(visit.begins / DAY);
    if (visits.length && !visits.some((visit) => monthName(dayOf(visit)) === menu.value)) {
      menu.value = monthName(dayOf(visits[0]));
    }
    drawMonth();
    byId("itinerary-title").textContent = row.tip + (visits.length > MOST_VISITS_LISTED ? ", the latest first" : "");
    const entries = visits.slice(0, MOST_VISITS_LISTED).map((visit) =>
      entry(visit, `${shortName(dayOf(visit))} ${timeText(visit.begins)}`, "•", () => chooseDay(dayOf(visit), visit)),
    );
    byId("itinerary").replaceChildren(...entries);
  }

  /** The latest few trips between each pair of spots: years of one commute would only slow the map. */
  function usualRoutes() {
    const drawn = new Map();
    const fresh = ({ xs, ys }) => {
      const ends = String([xs[0], ys[0], xs.at(-1), ys.at(-1)].map((metres) => Math.round(metres / 500)));
      return drawn.set(ends, (drawn.get(ends) ?? 0) + 1).get(ends) <= 5;
    };
    return episodes.filter((episode) => episode.isTrip).reverse().filter(fresh).slice(0, MOST_ROUTES);
  }

  /** Open a month on its fullest day. */
  function chooseMonth() {
    drawMonth();
    if (chosen.place !== null) return;
    chooseDay(months.get(menu.value).reduce((best, day) => (days.get(day).length > days.get(best).length ? day : best)));
  }

  menu.append(...[...months.keys()].map((name) => element("option", {}, name)));
  menu.onchange = chooseMonth;
  for (const button of document.querySelectorAll("[data-turn]")) {
    button.onclick = () => {
      menu.selectedIndex += Number(button.dataset.turn);
      chooseMonth();
    };
  }
  if (map) {
    map.source("routes").data = columns(usualRoutes(), "xs", "ys");
    map.onPick("places", choosePlace);
  }
  const fullEnough = (name) => months.get(name).length >= 10;
  menu.value = [...months.keys()].findLast(fullEnough) ?? monthName(allDays.at(-1));
  chooseMonth();
}
