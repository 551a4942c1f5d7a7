// The names that a record may give as its zone. They are a closed list, so that DuckDB and JavaScript accept exactly the
// same ones, and so that planning can say which windows may hold an instant without reading a record.

/**
 * The other names in the IANA database. `Intl` accepts them all, and has no way to list them. A zone that was renamed is
 * here under both names, since releases of Node.js differ in which they list. ICU's own abbreviations are left out: to
 * it, BST is Bangladesh.
 */
const aliases = `
  Africa/Asmara Africa/Asmera Africa/Timbuktu America/Argentina/Buenos_Aires America/Argentina/Catamarca
  America/Argentina/ComodRivadavia America/Argentina/Cordoba America/Argentina/Jujuy America/Argentina/Mendoza
  America/Atikokan America/Atka America/Buenos_Aires America/Catamarca America/Coral_Harbour America/Cordoba
  America/Ensenada America/Fort_Wayne America/Godthab America/Indiana/Indianapolis America/Indianapolis America/Jujuy
  America/Kentucky/Louisville America/Knox_IN America/Louisville America/Mendoza America/Montreal America/Nipigon
  America/Nuuk America/Pangnirtung America/Porto_Acre America/Rainy_River America/Rosario America/Santa_Isabel
  America/Shiprock America/Thunder_Bay America/Virgin America/Yellowknife Antarctica/South_Pole Asia/Ashkhabad
  Asia/Calcutta Asia/Choibalsan Asia/Chongqing Asia/Chungking Asia/Dacca Asia/Harbin Asia/Ho_Chi_Minh Asia/Istanbul
  Asia/Kashgar Asia/Kathmandu Asia/Katmandu Asia/Kolkata Asia/Macao Asia/Rangoon Asia/Saigon Asia/Tel_Aviv Asia/Thimbu
  Asia/Ujung_Pandang Asia/Ulan_Bator Asia/Yangon Atlantic/Faeroe Atlantic/Faroe Atlantic/Jan_Mayen Australia/ACT
  Australia/Canberra Australia/Currie Australia/LHI Australia/NSW Australia/North Australia/Queensland Australia/South
  Australia/Tasmania Australia/Victoria Australia/West Australia/Yancowinna Brazil/Acre Brazil/DeNoronha Brazil/East
  Brazil/West Canada/Atlantic Canada/Central Canada/Eastern Canada/Mountain Canada/Newfoundland Canada/Pacific
  Canada/Saskatchewan Canada/Yukon Chile/Continental Chile/EasterIsland Cuba EST Egypt Eire Etc/GMT Etc/GMT+0 Etc/GMT-0
  Etc/GMT0 Etc/Greenwich Etc/UCT Etc/UTC Etc/Universal Etc/Zulu Europe/Belfast Europe/Kiev Europe/Kyiv Europe/Nicosia
  Europe/Tiraspol Europe/Uzhgorod Europe/Zaporozhye GB GB-Eire GMT GMT+0 GMT-0 GMT0 Greenwich HST Hongkong Iceland Iran
  Israel Jamaica Japan Kwajalein Libya MST Mexico/BajaNorte Mexico/BajaSur Mexico/General NZ NZ-CHAT Navajo PRC
  Pacific/Chuuk Pacific/Enderbury Pacific/Johnston Pacific/Kanton Pacific/Pohnpei Pacific/Ponape Pacific/Samoa
  Pacific/Truk Pacific/Yap Poland Portugal ROC ROK Singapore Turkey UCT US/Alaska US/Aleutian US/Arizona US/Central
  US/East-Indiana US/Eastern US/Hawaii US/Indiana-Starke US/Michigan US/Mountain US/Pacific US/Samoa UTC Universal W-SU
  Zulu`;

/** Older releases of the database give these rules of their own, where newer ones make them aliases. */
const regions = ["CET", "EET", "MET", "WET", "CST6CDT", "EST5EDT", "MST7MDT", "PST8PDT"];

/** Offsets from UTC run from -12:00 to +14:00. */
const hoursWestMax = 12;
const hoursEastMax = 14;

/** Each quarter of an hour in that range, written as "+05:30". */
function fixedOffsets(): string[] {
  const twoDigits = (value: number): string => String(value).padStart(2, "0");
  return Array.from({ length: (hoursWestMax + hoursEastMax) * 4 + 1 }, (_, at) => {
    const minutes = (at - hoursWestMax * 4) * 15;
    const size = Math.abs(minutes);
    return `${minutes < 0 ? "-" : "+"}${twoDigits(Math.floor(size / 60))}:${twoDigits(size % 60)}`;
  });
}

/** An offset's spellings in ISO 8601, and for a whole hour its IANA name, which has the opposite sign. */
function spellingsOf(offset: string): string[] {
  const spellings = [offset, offset.replace(":", "")];
  if (!offset.endsWith(":00")) return spellings;
  const hours = offset.slice(0, 3);
  return [...spellings, hours, `Etc/GMT${Number(hours) < 0 ? "+" : "-"}${Math.abs(Number(hours))}`];
}

let zones: readonly string[] | undefined;
let names: ReadonlySet<string> | undefined;

/** One name for each zone that a record can have, in lower case. */
export function everyZone(): readonly string[] {
  zones ??= [...Intl.supportedValuesOf("timeZone"), ...regions, ...fixedOffsets()].map((name) => name.toLowerCase());
  return zones;
}

/** Every name that a record can give, in lower case. */
export function zoneNames(): ReadonlySet<string> {
  names ??= new Set(
    [...everyZone(), ...aliases.trim().split(/\s+/), ...fixedOffsets().flatMap(spellingsOf)].map((name) =>
      name.toLowerCase(),
    ),
  );
  return names;
}

/** Some text as one of `zoneNames`, if it is one in any case. The Kelvin sign is no capital K here. */
export function zoneNamed(text: string): string | undefined {
  const name = text.toLowerCase();
  return zoneNames().has(name) && /^[ -~]*$/.test(text) ? name : undefined;
}
