// A time's text is ISO 8601 in UTC.

export const dayText = (time) => time.toText().substring(0, 10);

export const minuteText = (time) => time.toText().substring(11, 5);
