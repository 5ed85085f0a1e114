// No button moves from under the pointer, though an answer changes the order of what is shown.
"use strict";

// While a `data-steady` group is in use, its members keep their places in the fresh page.
function holdPlaces(page) {
  for (const group of document.querySelectorAll("[data-steady]:is(:hover, :focus-within)")) {
    const members = [...group.children].map((member) => page.getElementById(member.id) ?? ghostOf(member));
    page.getElementById(group.id)?.prepend(...members);
  }
}

function ghostOf(member) {
  const ghost = member.cloneNode(true);
  ghost.ariaDisabled = true;
  return ghost;
}

// The page scrolls by as much as `change` has moved the button that was last pressed.
function holdButton(change) {
  const button = document.activeElement?.closest("[data-path]");
  const top = button?.getBoundingClientRect().top;
  change();
  if (button?.isConnected && 0 <= top && top < innerHeight) scrollBy(0, button.getBoundingClientRect().top - top);
}
