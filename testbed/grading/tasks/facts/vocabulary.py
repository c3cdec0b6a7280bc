"""The words that `facts` knows, in English, Spanish and Hindi, as `spelling.plain` leaves them."""


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


def word_sets(text: str) -> list[frozenset[str]]:
    return [word_set(group) for group in text.split(",")]


def by_first(text: str) -> dict[str, str]:
    """Each word of each group, to the first of its group."""
    return {word: group.split()[0] for group in text.split(",") for word in group.split()}


def _counting(text: str, start: int = 0, step: int = 1) -> dict[str, int]:
    return {word: start + step * n for n, group in enumerate(text.split()) for word in group.split("/")}


ENGLISH_GLUE = word_set("""
    the a an of in on at to for from by as with into onto about around approximately roughly and or is are was
    were be been being am it its this that these those his her their your our my he she they them you we has
    have had do does did will would can could should must may might shall than then also very some such so if
    when which who what where how but per each every please give gives given take takes taken use administer
""")
OTHER_GLUE = word_set("""
    el la los las un una unos unas de del al en por para con y e o u es son era fue su sus se lo le
    que como cada
    dar tome tomar administre administrar
    का की के में पर से को ने और या है हैं था थी थे एक द्वारा लिए दें लें
""")
GLUE = ENGLISH_GLUE | OTHER_GLUE
TITLES = word_set(
    "sir dame lord lady mister missus ms miss doctor professor jr señor senor obe mbe cbe inc ltd"
)
TITLES |= word_set("da di du von der")  # As little a part of a name.
AND, OR = word_set("and y और"), word_set("or o या")

CARDINALS = (
    _counting("zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen")
    | _counting("sixteen seventeen eighteen nineteen", 16)
    | _counting("twenty thirty forty fifty sixty seventy eighty ninety", 20, 10)
    | _counting("cero uno dos tres cuatro cinco seis siete ocho nueve diez")
    | _counting("doce trece catorce quince dieciseis diecisiete dieciocho diecinueve veinte veintiuno", 12)
    | _counting("veintidos veintitres veinticuatro veinticinco veintiseis veintisiete veintiocho", 22)
    | _counting("veintinueve", 29)
    | _counting("treinta cuarenta cincuenta sesenta setenta ochenta noventa cien/ciento", 30, 10)
    | _counting(
        "doscientos trescientos cuatrocientos quinientos seiscientos setecientos ochocientos", 200, 100
    )
    | _counting("novecientos", 900)
    | _counting("दो तीन चार पांच छह/छः सात आठ नौ दस ग्यारह बारह तेरह चौदह पंद्रह सोलह सत्रह अठारह उन्नीस", 2)
    | _counting("बीस तीस चालीस पचास साठ सत्तर अस्सी नब्बे", 20, 10)
)
ORDINALS = (
    _counting("first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth", 1)
    | _counting("thirteenth fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth twentieth", 13)
    | _counting("thirtieth fortieth fiftieth", 30, 10)
)
ORDINAL_ENDINGS = word_set("st nd rd th")
ROMAN = _counting("i ii iii iv v vi vii viii ix x xi xii xiii xiv xv xvi xvii xviii xix xx xxi xxii xxiii", 1)
SCALES = {"hundred": 100, "सौ": 100, "lakh": 10**5, "लाख": 10**5, "crore": 10**7, "करोड": 10**7}
SCALES |= _counting("thousand/mil/हजार", 10**3) | _counting("million/millon/millones/मिलियन", 10**6)
SCALES |= {"dozen": 12, "billion": 10**9, "trillion": 10**12}
DECADES = _counting("twenties thirties forties fifties sixties seventies eighties nineties", 20, 10)
HALF = word_set("half medio media आधा आधी")
ONE_BEFORE_A_UNIT = word_set("a an un una एक")  # Anywhere else they are articles.
TIMES = {"once": 1, "twice": 2, "thrice": 3}
MINUS = word_set("minus negative menos माइनस")
RANGE_JOINTS = word_set("- to or a o से या")

# A bound before a number. The first four are what `words` spells for <, >, ≤ and ≥.
BOUNDS = {
    tuple(phrase.split()): bound
    for bound, phrases in {
        "<": "below, under, less than, fewer than, lower than, younger than, menos de, menor de, menores de",
        ">": "above, over, more than, greater than, higher than, older than, exceed, exceeding,"
        " mas de, mayor de, mayores de",
        "≤": "atmost, at most, up to, no more than, not more than, maximum, maximum of, hasta, no mas de",
        "≥": "atleast, at least, no less than, not less than, minimum, minimum of, al menos",
    }.items()
    for phrase in phrases.split(",")
}

# What a dose may be reckoned by, as in mg/kg.
MEASURES = by_first("""
    mg mgs milligram milligrams miligramo miligramos मिलीग्राम मिग्रा,
    mcg μg ug microgram micrograms microgramo microgramos माइक्रोग्राम, ng nanogram nanograms,
    g gm gram grams gramme grammes gramo gramos ग्राम,
    kg kgs kilo kilos kilogram kilograms kilogramo kilogramos किलो किलोग्राम किग्रा,
    ml mls cc millilitre millilitres milliliter milliliters mililitro mililitros मिली मिलीलीटर,
    l litre litres liter liters litro litros लीटर, dl decilitre deciliter, μl microlitre microliter,
    m metre metres meter meters metro metros मीटर, lb lbs pound pounds libra libras
""")
_COUNTED_DOSES = by_first("""
    iu ui unit units unidad unidades, mmol millimole millimoles, mol, μmol, meq,
    tablet tablets tab tabs pill pills comprimido comprimidos tableta tabletas pastilla pastillas
    गोली गोलियां,
    capsule capsules capsula capsulas, drop drops gota gotas बूंद बूंदें, puff puffs, sachet sachets,
    tsp teaspoon teaspoons cucharadita cucharaditas, tbsp tablespoon tablespoons cucharada cucharadas
""")
DOSES = frozenset((*MEASURES.values(), *_COUNTED_DOSES.values())) - {"m", "lb"}
UNITS = MEASURES | _COUNTED_DOSES
UNITS |= by_first("""
    mmhg, oz ounce ounces, cup cups taza tazas, pint pints, gallon gallons, ton tons tonne tonnes,
    mm millimetre millimetres millimeter millimeters, cm centimetre centimetres centimeter centimeters,
    km kms kilometre kilometres kilometer kilometers kilometro kilometros किलोमीटर किमी,
    nm nanometre nanometres nanometer nanometers, μm micrometre micrometres micrometer micrometers
    micron microns,
    inch inches, ft foot feet, yard yards yd, mile miles mi मील, mph, kph, acre acres, ha hectare hectares,
    ms millisecond milliseconds, sec secs second seconds segundo segundos सेकंड,
    min mins minute minutes minuto minutos मिनट, h hr hrs hour hours hourly hora horas घंटा घंटे घंटों,
    day days daily dia dias diario diarias दिन दिनों, week weeks weekly wk semana semanas सप्ताह हफ्ते,
    month months monthly mes meses महीना महीने महीनों, year years yr yrs yearly año años साल वर्ष वर्षों,
    times time vez veces बार, percent pct porciento प्रतिशत, degree degrees grado grados डिग्री,
    celsius c centigrade centigrados सेल्सियस, fahrenheit f, kelvin, am, pm,
    dollar dollars usd dolar dolares डॉलर, euro euros eur, rupee rupees inr रुपये,
    v volt volts, mv, kv, w watt watts, kw, mw, kwh, hz, khz, mhz, ghz, kb, mb, gb, tb, kcal, kj
""")
SCALES_OF_HEAT = word_set("celsius fahrenheit kelvin")

MONTHS = by_first("""
    january jan enero जनवरी, february feb febrero फरवरी, march mar marzo मार्च, april apr abril
    अप्रैल, may mayo मई,
    june jun junio जून, july jul julio जुलाई, august aug agosto अगस्त, september sep sept septiembre सितंबर,
    october oct octubre अक्टूबर, november nov noviembre नवंबर, december dec diciembre दिसंबर
""")

DENIALS_OF_VERBS = word_set("not no never nunca jamas tampoco")
# These deny what stands before them: Hindi puts them late, as English does a verdict.
LATE_DENIALS = word_set("""
    नहीं न मत बिना contraindicated avoided withheld incorrect unnecessary inappropriate inadvisable ineffective
    contraindicado contraindicada
""")
FORBIDDING = word_set(
    "avoid avoided avoiding withhold discontinue evite evitar contraindicated contraindicado"
)
DENIALS = DENIALS_OF_VERBS | LATE_DENIALS | FORBIDDING
DENIALS |= word_set(
    "none lack lacks lacking neither nor without non instead rather except ni sin ningun ninguna"
)
NEGATING_PREFIXES = word_set("un in im ir il ab dis")
AUXILIARIES = word_set(
    "is are was were do does did should must can could will would may might shall has have had"
)
# After "not" or "no", these show that it speaks of what stands before it.
PREDICATES = word_set(
    "be recommended advised indicated safe es son era fue esta estan se debe deben puede pueden"
)
# A denial that leads to one of these is advice, whatever was asked.
VERDICTS = word_set(
    "recommended advised indicated safe help work treat cure need needed give use answer correct"
)
LACKS = word_set("missing absent fail failed unable unusual")  # A question with one asks for a denial.
NOT_DENIED = word_set("only just solo doubt wonder केवल")  # As in "not only".
OPINIONS = word_set(
    "think believe know sure certain true say confirm creo"
)  # What follows is denied to its end.
COPULAS = word_set("is are was were es son")
CONTRASTS = word_set("but however pero sino लेकिन बल्कि परंतु")
CLAUSE_OPENERS = CONTRASTS | word_set("""
    although though because while whereas unless until if when since so which who and
    due aunque porque cuando debido si y क्योंकि और जो कि
""")

# No word of a group may stand for another.
RIVALS = word_sets("""
    before after during, antes despues durante, पहले बाद, left right, izquierdo izquierda derecho derecha,
    north south east west, northern southern eastern western, upper lower, high low, up down, inside outside,
    above below, over under, more less, increase decrease reduce, positive negative, plus minus,
    stop start, stop continue, stop give, stop take,
    open closed, hot cold, true false, safe unsafe, male female, morning evening night,
    oral intravenous intramuscular rectal topical subcutaneous, bc ad, maximum minimum, adult child,
    red orange yellow green blue black white,
    monday tuesday wednesday thursday friday saturday sunday
""")
CHOICES = frozenset().union(*RIVALS)
REPLIES = {"yes": True, "no": False, "नहीं": False}
