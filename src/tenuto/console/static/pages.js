// Reads pages from the server, with their times in the visitor's zone.

const toTheMinute = { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
const thisYear = new Intl.DateTimeFormat(undefined, { ...toTheMinute, second: "2-digit" });
const otherYears = new Intl.DateTimeFormat(undefined, { ...toTheMinute, year: "numeric" });

export function localiseTimes(root) {
  for (const time of root.querySelectorAll("time[datetime]")) {
    time.title = time.dateTime;
    const moment = new Date(time.dateTime);
    const clock = moment.getFullYear() === new Date().getFullYear() ? thisYear : otherYears;
    time.textContent = clock.format(moment);
  }
}

export function parse(html) {
  const page = new DOMParser().parseFromString(html, "text/html");
  localiseTimes(page);
  return page;
}

export async function fetchPage(address, options = {}) {
  const response = await fetch(address, { ...options, headers: { ...options.headers, Accept: "text/html" } });
  return { response, page: parse(await response.text()) };
}
