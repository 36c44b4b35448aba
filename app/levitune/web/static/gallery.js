// The findings and figures of one step. Drawing costs the run's machine time, so figures are
// fetched one at a time, and only while they are in sight.

export class Gallery {
  #container;
  #template;
  #onIdle;
  #wanted;
  #listed;
  #worded;
  #fetchingWords = false;
  #fetchingFigures = false;
  #cards = new Map();
  #turn = 0;
  #closed = false; // The command could wait no longer for the last figures.

  constructor(container, template, onIdle) {
    this.#container = container;
    this.#template = template;
    this.#onIdle = onIdle;
  }

  get busy() {
    return this.#fetchingWords || this.#fetchingFigures;
  }

  // Called with every report of the run's state, which also retries after a lost link.
  show({ step, revision, theme, all }) {
    const data = `${step}/${revision}`;
    this.#wanted = { step, theme, all, data, look: `${data}/${theme}` };
    this.#cards.forEach((card) => this.#label(card));
    this.#fetchWords();
    this.#fetchFigures();
  }

  async #fetchWords() {
    if (this.#fetchingWords) return;
    this.#fetchingWords = true;
    await whileLinked(async () => {
      while (this.#worded !== this.#wanted.data) {
        const { step, data } = this.#wanted;
        const response = await fetch(`${step}/findings`);
        const parsed = new DOMParser().parseFromString(await response.text(), "text/html");
        for (const part of [...parsed.body.children]) {
          document.getElementById(part.id).replaceWith(part);
        }
        this.#worded = data;
      }
    });
    this.#fetchingWords = false;
    this.#onIdle();
  }

  async #fetchFigures() {
    if (this.#fetchingFigures) return;
    this.#fetchingFigures = true;
    await whileLinked(async () => {
      while (!this.#closed && (this.#wanted.all || !document.hidden)) {
        if (this.#listed !== this.#wanted.data) await this.#list(this.#wanted);
        const card = this.#mostOverdue();
        if (!card || this.#closed) return;
        await this.#draw(card, this.#wanted);
      }
    });
    this.#fetchingFigures = false;
    this.#onIdle();
  }

  // Taking turns keeps a fast run from starving all but the first figure.
  #mostOverdue() {
    const due = [...this.#cards.values()].filter(
      (card) => card.look !== this.#wanted.look && (this.#wanted.all || inSight(card.element)),
    );
    const seenFirst = (card) => (inSight(card.element) ? card.turn : Number.MAX_SAFE_INTEGER);
    return due.sort((a, b) => seenFirst(a) - seenFirst(b))[0];
  }

  async #list({ step, data }) {
    const response = await fetch(`${step}/figures`);
    if (this.#closes(response)) return;
    const plots = response.ok ? await response.json() : [];
    const cards = plots.map((plot) => this.#cards.get(plot.name) ?? this.#newCard(plot));
    this.#cards = new Map(cards.map((card) => [card.name, card]));
    this.#container.replaceChildren(...cards.map((card) => card.element));
    if (!response.ok) this.#container.textContent = `No figures: ${await response.text()}`;
    cards.forEach((card) => this.#label(card));
    this.#listed = data;
  }

  #newCard({ name, title, caption }) {
    const element = this.#template.content.firstElementChild.cloneNode(true);
    element.dataset.name = name;
    element.querySelector("h2").textContent = element.querySelector("img").alt = title;
    element.querySelector("figcaption").textContent = caption;
    return { name, element, turn: 0 };
  }

  async #draw(card, { step, theme, data, look }) {
    // A figure that this step does not have is not in its list, and must not be asked for.
    if (this.#listed !== data) return;
    const response = await fetch(`${step}/${theme}/${card.name}.png`);
    if (this.#closes(response)) return;
    const image = card.element.querySelector("img");
    const previous = image.src;
    if (response.ok) image.src = URL.createObjectURL(await response.blob());
    if (response.ok) await image.decode();
    URL.revokeObjectURL(previous);
    image.hidden = !response.ok;
    const fault = response.ok ? "" : `Could not be drawn: ${await response.text()}`;
    Object.assign(card, { step, look, fault, turn: ++this.#turn });
    Object.assign(card.element.dataset, { step, theme });
    for (const anchor of card.element.querySelectorAll(".exports a")) {
      anchor.href = `${step}/export/${card.name}.${anchor.dataset.format}`;
      anchor.download = `${card.name}-${step}.${anchor.dataset.format}`;
    }
    this.#label(card);
  }

  #closes(response) {
    this.#closed = response.status === 204;
    if (this.#closed) {
      for (const blank of this.#container.querySelectorAll("figure:not([data-step])")) blank.remove();
    }
    return this.#closed;
  }

  #label(card) {
    const behind = card.step !== this.#wanted.step;
    const age = card.step ? `After experiment ${card.step}` : "Before the first experiment";
    const text = card.step === undefined ? "Drawing…" : behind ? age : card.fault;
    card.element.classList.toggle("stale", behind);
    card.element.querySelector(".age").textContent = text;
  }
}

function inSight(element) {
  const { top, bottom } = element.getBoundingClientRect();
  const glimpse = 90;
  return top < innerHeight - glimpse && bottom > glimpse;
}

// `fetch` reports a lost link as a TypeError, and the page's header already says so.
async function whileLinked(work) {
  try {
    await work();
  } catch (error) {
    if (!(error instanceof TypeError)) throw error;
  }
}
