// Times come in UTC, and are shown in the reader's zone.
"use strict";

const BRIEF_TIME = new Intl.DateTimeFormat("en", { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", hourCycle: "h23" });
const FULL_TIME = new Intl.DateTimeFormat("en", { dateStyle: "medium", timeStyle: "long", hourCycle: "h23" });

function showLocalTimes(page) {
  for (const time of page.querySelectorAll("time")) {
    const moment = new Date(time.dateTime);
    time.title = FULL_TIME.format(moment);
    time.textContent = "full" in time.dataset ? time.title : BRIEF_TIME.format(moment);
  }
}

showLocalTimes(document);
