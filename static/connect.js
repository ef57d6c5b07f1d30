// Conveniences for connecting a provider. The pages work without them.

const POLL_MILLISECONDS = 2000;

// An address and list prices are chosen only for a provider that is being added.
function fitToChoice(form, presets) {
  const { provider, base_url: address, list_prices: listPrices } = form.elements;
  const preset = presets[provider.value];
  address.placeholder = preset?.address ?? "";
  address.closest(".field").hidden = address.disabled = !preset?.address;
  listPrices.closest(".field").hidden = !preset?.listed;
}

async function awaitFirstCall(place) {
  let shown = "";
  while (!place.querySelector("[data-arrived]")) {
    const reply = document.hidden ? null : await fetch(place.dataset.firstCall).catch(() => null);
    if (reply && (reply.redirected || [403, 404].includes(reply.status))) return place.replaceChildren();
    const notice = reply?.ok ? await reply.text().catch(() => shown) : shown;
    // A screen reader would read out an unchanged notice again.
    if (notice !== shown) place.innerHTML = shown = notice;
    await new Promise((resume) => setTimeout(resume, POLL_MILLISECONDS));
  }
}

for (const data of document.querySelectorAll("script#presets")) {
  const form = document.querySelector("[data-connect]");
  const fit = () => fitToChoice(form, JSON.parse(data.textContent));
  form.elements.provider.addEventListener("change", fit);
  addEventListener("pageshow", fit); // After the browser has put back what was chosen.
  fit();
}
document.querySelectorAll("[data-first-call]").forEach(awaitFirstCall);
