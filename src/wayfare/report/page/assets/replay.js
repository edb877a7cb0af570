// Step through a trip, showing the model's guesses at each moment.
{
  const SECONDS_TO_PLAY = 9;
  const { steps } = data.replay;
  const map = maps.replay;
  const route = map.source("route").data;
  const slider = byId("step");
  let timer = null;

  function show(at) {
    const { point, clock, guesses } = steps[at];
    const chance = (guess) => `${Math.round(100 * guess.probability)}%`;
    slider.value = at;
    byId("clock").textContent = clock;
    map.source("seen").data = { x: route.x.slice(0, point + 1), y: route.y.slice(0, point + 1) };
    map.source("here").data = { x: [route.x[point]], y: [route.y[point]] };
    map.source("guesses").data = {
      x: guesses.map((guess) => guess.x),
      y: guesses.map((guess) => guess.y),
      size: guesses.map((guess) => 4 + 56 * Math.sqrt(guess.probability)),
      tip: guesses.map((guess) => `${guess.name}: ${chance(guess)}`),
    };
    const bars = guesses.flatMap((guess) => [
      element("span", { className: "name" }, guess.name, " ", element("small", {}, guess.correct ? "near the true end" : "")),
      element("span", { className: "track" }, element("i", { style: `width:${chance(guess)};background:var(--${guess.correct ? "accent" : "warm"})` })),
      element("span", { className: "value" }, chance(guess)),
    ]);
    byId("guesses").replaceChildren(...bars);
  }

  function pause() {
    clearInterval(timer);
    timer = null;
    byId("play").textContent = "Play";
  }

  function play() {
    const advance = () => (slider.valueAsNumber < steps.length - 1 ? show(slider.valueAsNumber + 1) : pause());
    show(0);
    timer = setInterval(advance, (1000 * SECONDS_TO_PLAY) / steps.length);
    byId("play").textContent = "Stop";
  }

  slider.max = steps.length - 1;
  slider.oninput = () => {
    pause();
    show(slider.valueAsNumber);
  };
  byId("play").onclick = () => (timer ? pause() : play());
  show(Math.floor(steps.length / 2));
}
