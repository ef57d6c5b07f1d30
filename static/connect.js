// Conveniences for connecting a provider. The pages work without them.

const POLL_MILLISECONDS = 2000;

const helpOf = (input) => input.closest(".field").querySelector(".help");

// An address and list prices are chosen only for a provider that is being added.
function fitToChoice(form, fittings, usualHelp) {
  const { provider, secret, base_url: address, list_prices: listPrices } = form.elements;
  const fitting = fittings[provider.value] ?? {};
  helpOf(secret).textContent = `${fitting.secretHint ?? ""} ${usualHelp}`;
  if (!address) return; // Only an operator has these fields.
  address.placeholder = fitting.address ?? "";
  address.required = !fitting.address;
  address.closest(".field").hidden = address.disabled = !fitting.isNew;
  helpOf(address).textContent = fitting.addressHint ?? "";
  listPrices.closest(".field").hidden = !fitting.isListed;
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

for (const data of document.querySelectorAll("script#fittings")) {
  const form = document.querySelector("[data-connect]");
  const usualHelp = helpOf(form.elements.secret).textContent;
  const fit = () => fitToChoice(form, JSON.parse(data.textContent), usualHelp);
  form.elements.provider.addEventListener("change", fit);
  addEventListener("pageshow", fit); // After the browser has put back what was chosen.
  fit();
}
document.querySelectorAll("[data-first-call]").forEach(awaitFirstCall);
