// Shows what a rate's form would do while it is being filled in. Without this, Preview does.

const rateForm = document.getElementById("change");
let previewTimer;
let previewRequest;

const showEffect = async () => {
  const body = new URLSearchParams(new FormData(rateForm));
  body.set("then", "preview");
  previewRequest = new AbortController();
  try {
    const response = await fetch(rateForm.action, { method: "POST", body, signal: previewRequest.signal });
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    const effect = page.querySelector("[data-effect]");
    effect?.querySelector("[autofocus]")?.removeAttribute("autofocus");
    rateForm.querySelector("[data-effect]").replaceChildren(...(effect?.childNodes ?? []));
  } catch {
    // More was typed, or the server is out of reach, which saving will say.
  }
};

const stopPreview = () => {
  clearTimeout(previewTimer);
  previewRequest?.abort();
};

const previewSoon = () => {
  stopPreview();
  document.querySelector("[data-question]")?.remove(); // It was about other values.
  previewTimer = setTimeout(showEffect, 400);
};

rateForm?.addEventListener("input", previewSoon);
rateForm?.addEventListener("click", ({ target }) => target.matches("[data-remove-line]") && previewSoon());
rateForm?.addEventListener("submit", stopPreview);
