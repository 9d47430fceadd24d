// The viewer's dealings with the node: the scene, and the decisions that go into the draft.
import { askFor } from "../requests.js";

export class Draft {
  #made = [];

  /** `addresses` are those of the `scene`, to `edit` and to `decide`. */
  constructor(addresses) {
    this.addresses = addresses;
  }

  get canUndo() {
    return this.#made.length > 0;
  }

  async scene(prior) {
    const scene = await askFor(`${this.addresses.scene}?prior=${prior ?? ""}`);
    Object.assign(this, { csrf: scene.csrf, revision: scene.revision });
    return scene;
  }

  /** After a login in another tab. What the reader has been shown stays as it was. */
  async renewToken() {
    this.csrf = (await askFor(this.addresses.scene)).csrf;
  }

  async edit(act) {
    const body = JSON.stringify({ ...act, revision: this.revision });
    this.#made.push(await this.#post(this.addresses.edit, body));
  }

  async decide(form) {
    this.#made.push(await this.#post(this.addresses.decide, new URLSearchParams(new FormData(form))));
  }

  async undo() {
    await this.#post(this.addresses.decide, new URLSearchParams({ kind: "undo", decision: this.#made.pop(), revision: this.revision }));
  }

  async #post(address, body) {
    return (await askFor(address, { method: "POST", body, headers: { "X-CSRF": this.csrf } })).decision;
  }
}
