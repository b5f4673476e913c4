// Plays the films of animation.py on maps that page.js has laid out.
"use strict";

const FRAME_MILLISECONDS = 80;

for (const film of JSON.parse(document.getElementById("films").textContent)) {
  const map = document.getElementById(film.section).querySelectorAll(".map")[film.map];
  const levels = Uint8Array.from(atob(film.bytes), (character) => character.charCodeAt(0));
  const frames = film.times.length;
  const size = levels.length / frames;
  const controls = add(map.parentElement, "div", { className: "views film" });
  const button = add(controls, "button", { textContent: "Play" });
  const slider = add(controls, "input", { type: "range", max: frames - 1, value: 0 });
  const clock = add(controls, "span", { textContent: "0 ms" });
  slider.ariaLabel = "Time";

  const show = async () => {
    const frame = slider.valueAsNumber;
    const values = levels.subarray(frame * size, (frame + 1) * size);
    clock.textContent = `${film.times[frame].toFixed(0)} ms`;
    if (map.data) await Plotly.restyle(map, { intensity: [Array.from(values, (v) => v / 255)] }, 0);
  };
  let timer = null;
  const play = () => {
    const mine = (timer = setTimeout(async () => {
      slider.value = (slider.valueAsNumber + 1) % frames;
      await show();
      if (timer === mine) play();
    }, FRAME_MILLISECONDS));
  };
  slider.oninput = show;
  button.onclick = () => {
    button.textContent = timer === null ? "Pause" : "Play";
    if (timer === null) return play();
    clearTimeout(timer);
    timer = null;
  };
}
