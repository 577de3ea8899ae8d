/* The detector's work before and after each step of its network. This is C99, since the library
   and an exported detector compile the same text. It needs the type detect_real, and DETECT_MATH
   to name a function of libm for that type.

   A reading is taken less its season and its slowly drifting level. The network predicts what is
   left, and gives its own state whitened by the states of training. Each kind of evidence counts
   from 0 at its usual value to 1 at its limit, beyond which it raises an alarm. */

/* A model is these values, then DETECT_COLUMN for each column, then each column's season. */
enum {
  DETECT_N_COLUMNS,
  DETECT_N_STATES,
  DETECT_PERIOD,
  DETECT_FIRST_PHASE,
  DETECT_RATE,         /* of false alarms */
  DETECT_KNOWN_ALARMS, /* the held-out ones, which the first threshold rests on */
  DETECT_NOVELTY,      /* the usual value and the limit: of one state, and of their long mean */
  DETECT_MODEL = DETECT_NOVELTY + 4
};
enum {
  DETECT_CENTRE,
  DETECT_SCALE,
  DETECT_GRADED,        /* 0 for a column that mostly has one value, such as a flag */
  DETECT_SPREAD,        /* the standard deviation around the season */
  DETECT_MOST_VARIANCE, /* that gaps add to a prediction's, as a multiple of it */
  DETECT_FIRST_LEVEL,
  DETECT_LEVELS,                       /* the least and the greatest in training */
  DETECT_EVIDENCE = DETECT_LEVELS + 2, /* the usual value and the limit of each of four kinds */
  DETECT_COLUMN = DETECT_EVIDENCE + 8
};

/* A state is these values, then DETECT_ROWS rows with a value per column, then a cost per phase. */
enum {
  DETECT_SCORE,
  DETECT_ALARM,
  DETECT_SEVERITY,    /* of an alarm, from 1; 0 without one */
  DETECT_STRANGENESS, /* of this row alone, for a mean over the rows around it */
  DETECT_NOW_NOVEL,
  DETECT_LONG_NOVEL,
  DETECT_SUPPORT,   /* the most context that this row's alarm bears out */
  DETECT_CONTEXT,   /* the leaky mean of the strangeness */
  DETECT_THRESHOLD, /* for the error of one row, as a factor on its limit */
  DETECT_AGE,
  DETECT_TICK,
  DETECT_OFFSET, /* of the season's phase from the tick */
  DETECT_BLIND,  /* the rows until the network's state means something again */
  DETECT_ALARMS, /* the false ones, and as many as were due */
  DETECT_STATE
};
enum {
  DETECT_BLAME,
  DETECT_SEEN,  /* by the network */
  DETECT_ERROR, /* and the three after it are the kinds of evidence */
  DETECT_BRIEF_ERROR,
  DETECT_LONG_ERROR,
  DETECT_QUIET,
  DETECT_LEVEL,
  DETECT_UNCHANGED, /* the readings in a row that were equal */
  DETECT_MISSING,   /* the rows since the last reading */
  DETECT_READINGS,  /* since the column began anew */
  DETECT_LASTED,    /* about twice the readings that its present event has had */
  DETECT_DISTURBED, /* whether the last reading was far off, or the sensor is stuck */
  DETECT_SLOPE,
  DETECT_ACTIVITY,
  DETECT_PREDICTED,
  DETECT_ORIGIN, /* a raw reading near the level, so that float32 keeps its digits after a step */
  DETECT_LATEST, /* the reading, in scales from the origin */
  DETECT_LEFT,   /* of it after the season and the level */
  DETECT_NEXT_ORIGIN, /* should the present readings be accepted */
  DETECT_RECENT,      /* the mean of what is left, from that origin */
  DETECT_VARIANCE,    /* that replaced readings have added to the prediction's */
  DETECT_SURPRISED,
  DETECT_FAR_ROWS, /* in a row */
  DETECT_ROWS
};

/* These are in rows, but for DETECT_FAR, which is in scales. */
enum {
  DETECT_BRIEF = 8,
  DETECT_CALM = 16,
  DETECT_LONG = 64,
  DETECT_SETTLING = 128,
  DETECT_DRIFT = 128,
  DETECT_LASTING = 500,
  DETECT_FAR = 8
};

#define DETECT_AT(row, j) s[DETECT_STATE + (row) * d + (j)]

static detect_real detect_max(detect_real a, detect_real b) { return a > b ? a : b; }
static detect_real detect_min(detect_real a, detect_real b) { return a < b ? a : b; }
static detect_real detect_clip(detect_real x, detect_real limit) {
  return detect_max(detect_min(x, limit), -limit);
}

/* `range` is a usual value and its limit. */
static detect_real detect_share(detect_real x, const detect_real* range) {
  return (x - range[0]) / (range[1] - range[0]);
}

/* A mean stops a little above its limit, so that an alarm ends soon after its cause. */
static void detect_follow(detect_real* mean, detect_real x, long rows, const detect_real* range) {
  *mean = detect_min(*mean + (x - *mean) / rows, range[1] + (range[1] - range[0]) / 4);
}

/* Drops the evidence of a column, after a long gap or when its new level is accepted. */
static void detect_renew(const detect_real* m, detect_real* s, long j) {
  const long d = (long)m[DETECT_N_COLUMNS];
  const detect_real* ranges = m + DETECT_MODEL + j * DETECT_COLUMN + DETECT_EVIDENCE;
  DETECT_AT(DETECT_BRIEF_ERROR, j) = ranges[2], DETECT_AT(DETECT_LONG_ERROR, j) = ranges[4];
  DETECT_AT(DETECT_ACTIVITY, j) = DETECT_MATH(exp)(-ranges[6]);
  DETECT_AT(DETECT_READINGS, j) = DETECT_AT(DETECT_LASTED, j) = 0;
}

static void detect_start(const detect_real* m, detect_real* s) {
  const long d = (long)m[DETECT_N_COLUMNS], period = (long)m[DETECT_PERIOD];
  for (long i = 0; i < DETECT_STATE + DETECT_ROWS * d + period; ++i) s[i] = 0;
  s[DETECT_THRESHOLD] = 1, s[DETECT_BLIND] = DETECT_SETTLING;
  s[DETECT_LONG_NOVEL] = m[DETECT_NOVELTY + 2], s[DETECT_TICK] = m[DETECT_FIRST_PHASE];
  for (long j = 0; j < d; ++j) {
    const detect_real* own = m + DETECT_MODEL + j * DETECT_COLUMN;
    detect_renew(m, s, j);
    DETECT_AT(DETECT_ORIGIN, j) = DETECT_AT(DETECT_NEXT_ORIGIN, j) = own[DETECT_CENTRE];
    DETECT_AT(DETECT_LEVEL, j) = own[DETECT_FIRST_LEVEL], DETECT_AT(DETECT_VARIANCE, j) = 1e6f;
  }
}

/* A reading in its column's scale. NaN stays NaN. */
static detect_real detect_scaled(const detect_real* own, detect_real origin, detect_real reading) {
  const detect_real x = (reading - origin) / own[DETECT_SCALE];
  return x == x ? detect_clip(x, 1e9f) : x;
}

/* Returns the likeliest phase of the season over the last few cycles. So a stream may begin
   anywhere in the season, and may lose rows. A column with a gross fault has no say. */
static long detect_phase(const detect_real* m, detect_real* s, const detect_real* readings) {
  const long d = (long)m[DETECT_N_COLUMNS], period = (long)m[DETECT_PERIOD];
  const long tick = (long)s[DETECT_TICK];
  detect_real* costs = s + DETECT_STATE + DETECT_ROWS * d;
  long best = (long)s[DETECT_OFFSET];
  int informed = 0;
  s[DETECT_TICK] = (detect_real)((tick + 1) % period);
  for (long j = 0; j < d && period > 1; ++j) {
    const detect_real* own = m + DETECT_MODEL + j * DETECT_COLUMN;
    const detect_real* season = m + DETECT_MODEL + d * DETECT_COLUMN + j * period;
    const detect_real weight = 1 / (own[DETECT_SPREAD] * own[DETECT_SPREAD]);
    const detect_real x =
        detect_scaled(own, DETECT_AT(DETECT_ORIGIN, j), readings[j]) - DETECT_AT(DETECT_LEVEL, j);
    if (!(DETECT_MATH(fabs)(x) < DETECT_FAR)) continue;
    if (DETECT_AT(DETECT_DISTURBED, j) != 0 && DETECT_AT(DETECT_READINGS, j) >= period) continue;
    /* The squared error, less the part that all phases share. */
    for (long k = 0; k < period - tick; ++k) {
      costs[k] += weight * season[k + tick] * (season[k + tick] - 2 * x);
    }
    for (long k = period - tick; k < period; ++k) {
      costs[k] += weight * season[k + tick - period] * (season[k + tick - period] - 2 * x);
    }
    informed = 1;
  }
  if (informed) {
    const detect_real kept = 1 - 1 / (detect_real)(4 * period + DETECT_LONG), present = costs[best];
    detect_real least = 0;
    for (long k = 0; k < period; ++k) {
      costs[k] = (costs[k] - present) * kept;
      if (costs[k] < least) least = costs[k], best = k;
    }
    s[DETECT_OFFSET] = (detect_real)best;
  }
  return (best + tick) % period;
}

/* Takes a row of readings, and leaves the network's inputs in the row DETECT_SEEN. */
static void detect_read(const detect_real* m, detect_real* s, const detect_real* readings) {
  const long d = (long)m[DETECT_N_COLUMNS], period = (long)m[DETECT_PERIOD];
  const long phase = detect_phase(m, s, readings);
  const int novel = s[DETECT_NOW_NOVEL] > m[DETECT_NOVELTY + 1];
  detect_real longest = 0;
  int upset = 0;
  for (long j = 0; j < d; ++j) longest = detect_max(longest, DETECT_AT(DETECT_LASTED, j));
  for (long j = 0; j < d; ++j) {
    const detect_real *own = m + DETECT_MODEL + j * DETECT_COLUMN, *ranges = own + DETECT_EVIDENCE;
    const detect_real x = detect_scaled(own, DETECT_AT(DETECT_ORIGIN, j), readings[j]);
    const detect_real predicted = DETECT_AT(DETECT_PREDICTED, j);
    const detect_real expected =
        DETECT_AT(DETECT_LEVEL, j) + m[DETECT_MODEL + d * DETECT_COLUMN + j * period + phase];
    const detect_real left = x - expected, size = DETECT_MATH(fabs)(left);
    detect_real* variance = &DETECT_AT(DETECT_VARIANCE, j);
    detect_real error = 0, seen = detect_clip(predicted, 1);
    int taken = 0;
    if (x == x) {
      if (DETECT_AT(DETECT_MISSING, j) >= DETECT_SETTLING) detect_renew(m, s, j);
      /* The inverse of sinh leaves usual values as they are, and shrinks the others. */
      const detect_real shrunk = DETECT_MATH(log)(size + DETECT_MATH(sqrt)(size * size + 1));
      const detect_real value = left < 0 ? -shrunk : shrunk;
      const detect_real change = DETECT_MATH(fabs)(x - DETECT_AT(DETECT_LATEST, j));
      const detect_real miss = DETECT_MATH(fabs)(value - predicted);
      const int far = size >= DETECT_FAR;
      DETECT_AT(DETECT_FAR_ROWS, j) = far ? detect_min(DETECT_AT(DETECT_FAR_ROWS, j) + 1, 2) : 0;
      DETECT_AT(DETECT_UNCHANGED, j) = change > 0 ? 0 : DETECT_AT(DETECT_UNCHANGED, j) + 1;
      error = miss;
      if (novel && (DETECT_AT(DETECT_LASTED, j) < longest || s[DETECT_AGE] < DETECT_SETTLING)) {
        /* Another column's fault, or a level that was just accepted, misleads the network. So this
         * column may also predict itself. */
        const detect_real correlation = DETECT_MATH(sqrt)(1 - 2 / (1 + own[DETECT_MOST_VARIANCE]));
        error =
            detect_min(miss, DETECT_MATH(fabs)(value - correlation * DETECT_AT(DETECT_SEEN, j)));
      }
      if (!far) error /= DETECT_MATH(sqrt)(1 + *variance);
      /* A lone spike is kept from the network, which would echo it. */
      const int surprised = error > 2 * ranges[1];
      taken = !far && (!surprised || DETECT_AT(DETECT_SURPRISED, j) != 0);
      if (taken) seen = value;
      DETECT_AT(DETECT_SURPRISED, j) = (detect_real)surprised;
      upset |= surprised;
      const detect_real held = detect_min(error, ranges[1]);
      detect_follow(&DETECT_AT(DETECT_BRIEF_ERROR, j), held, DETECT_BRIEF, ranges + 2);
      detect_follow(&DETECT_AT(DETECT_LONG_ERROR, j), held, DETECT_LONG, ranges + 4);
      DETECT_AT(DETECT_ACTIVITY, j) +=
          (detect_min(detect_min(miss, change), ranges[1]) - DETECT_AT(DETECT_ACTIVITY, j)) /
          DETECT_CALM;
      DETECT_AT(DETECT_QUIET, j) = -DETECT_MATH(log)(DETECT_AT(DETECT_ACTIVITY, j) + 1e-12f);
      const detect_real beyond = detect_scaled(own, DETECT_AT(DETECT_NEXT_ORIGIN, j), readings[j]) -
                                 expected - DETECT_AT(DETECT_RECENT, j);
      if (DETECT_MATH(fabs)(beyond) < DETECT_FAR) {
        DETECT_AT(DETECT_RECENT, j) += beyond / DETECT_LONG;
      } else if (change < DETECT_FAR && DETECT_MATH(fabs)(x) < 1e9f) {
        DETECT_AT(DETECT_NEXT_ORIGIN, j) = readings[j], DETECT_AT(DETECT_RECENT, j) = -expected;
      }
      DETECT_AT(DETECT_LATEST, j) = x;
    }
    DETECT_AT(DETECT_MISSING, j) = x == x ? 0 : DETECT_AT(DETECT_MISSING, j) + 1;
    DETECT_AT(DETECT_ERROR, j) = error, DETECT_AT(DETECT_SEEN, j) = seen;
    DETECT_AT(DETECT_LEFT, j) = taken ? left : 0;
    *variance = taken ? *variance / 4
                      : detect_min(*variance + 1, detect_max(*variance, own[DETECT_MOST_VARIANCE]));
    upset |= !(size < DETECT_FAR);
  }
  /* The state echoes gaps and gross errors. It is trusted again later if it is still novel. */
  const detect_real recovery = novel ? 0.5f : 1;
  s[DETECT_BLIND] = upset ? detect_min(s[DETECT_BLIND] + 2, DETECT_SETTLING)
                          : detect_max(s[DETECT_BLIND] - recovery, 0);
}

/* Moves a column's level to where its readings are. The event may also have come from lost rows, so
   the phase keeps only a small lead over the others. */
static void detect_accept(const detect_real* m, detect_real* s, long j) {
  const long d = (long)m[DETECT_N_COLUMNS], period = (long)m[DETECT_PERIOD];
  const detect_real* own = m + DETECT_MODEL + j * DETECT_COLUMN;
  detect_real* costs = s + DETECT_STATE + DETECT_ROWS * d;
  DETECT_AT(DETECT_LATEST, j) -=
      detect_scaled(own, DETECT_AT(DETECT_ORIGIN, j), DETECT_AT(DETECT_NEXT_ORIGIN, j));
  DETECT_AT(DETECT_ORIGIN, j) = DETECT_AT(DETECT_NEXT_ORIGIN, j);
  DETECT_AT(DETECT_LEVEL, j) += DETECT_AT(DETECT_RECENT, j);
  DETECT_AT(DETECT_RECENT, j) = DETECT_AT(DETECT_SLOPE, j) = 0,
                           DETECT_AT(DETECT_VARIANCE, j) = 1e6f;
  detect_renew(m, s, j);
  s[DETECT_AGE] = 0, s[DETECT_BLIND] = DETECT_SETTLING;
  for (long k = 0; k < period; ++k) costs[k] = detect_min(costs[k], DETECT_LONG);
}

/* Follows the level of a column that has a reading, with a slope, so that a steady drift leaves no
   error. While the column is `involved` in an event, its level moves by at most a usual error in
   DETECT_DRIFT readings. Once that has lasted, the new level is accepted, unless the sensor is
   stuck: too quiet, or at one far value. */
static void detect_adapt(const detect_real* m, detect_real* s, long j, int involved) {
  const long d = (long)m[DETECT_N_COLUMNS];
  const detect_real* own = m + DETECT_MODEL + j * DETECT_COLUMN;
  detect_real *level = &DETECT_AT(DETECT_LEVEL, j), *slope = &DETECT_AT(DETECT_SLOPE, j);
  detect_real* lasted = &DETECT_AT(DETECT_LASTED, j);
  const detect_real left = DETECT_AT(DETECT_LEFT, j), age = DETECT_AT(DETECT_READINGS, j);
  const int stuck =
      DETECT_AT(DETECT_QUIET, j) > own[DETECT_EVIDENCE + 7] ||
      (DETECT_AT(DETECT_FAR_ROWS, j) > 0 && 2 * DETECT_AT(DETECT_UNCHANGED, j) >= DETECT_LASTING);
  *lasted = stuck ? (detect_real)DETECT_LONG : detect_max(*lasted + (involved ? 2 : -1), 0);
  DETECT_AT(DETECT_READINGS, j) = age + 1;
  if (*lasted >= 2 * DETECT_LASTING) {
    detect_accept(m, s, j);
  } else if (age < DETECT_SETTLING && DETECT_AT(DETECT_ORIGIN, j) == own[DETECT_CENTRE] &&
             *level >= own[DETECT_LEVELS] && *level <= own[DETECT_LEVELS + 1]) {
    /* A column may begin at any level that training had. */
    *level = detect_max(*level + left / (age + 2), own[DETECT_LEVELS]);
    *level = detect_min(*level, own[DETECT_LEVELS + 1]);
  } else if (!involved) {
    *slope += left / (4.f * DETECT_DRIFT * DETECT_DRIFT);
    *level += left / DETECT_DRIFT + *slope;
  } else {
    const detect_real usual = DETECT_AT(DETECT_DISTURBED, j) != 0 ? 0 : own[DETECT_EVIDENCE + 2];
    *slope *= 1 - 1.f / DETECT_LASTING;
    *level += detect_clip(left, usual) / DETECT_DRIFT + *slope;
  }
}

/* The threshold rises with each false alarm and sinks with each row, at rates that balance when the
   share of alarms is the one asked for. It corrects what training could not measure, so it is
   bounded: otherwise a fault that recurs would become normal. */
static void detect_calibrate(const detect_real* m, detect_real* s) {
  const detect_real alarm = s[DETECT_ALARM], rate = m[DETECT_RATE];
  s[DETECT_ALARMS] += alarm + rate;
  const detect_real step =
      detect_max(1 / (2 * m[DETECT_KNOWN_ALARMS] + s[DETECT_ALARMS] + 8), 0.01f);
  const detect_real moved = s[DETECT_THRESHOLD] * DETECT_MATH(exp)(step * (alarm - rate));
  s[DETECT_THRESHOLD] = detect_max(detect_min(moved, 1.6f), 0.625f);
}

/* A row's score is above 1 for an alarm, and on each side of 1 it rises with its context. An alarm
   takes only as much from that as it has `support` for, and a gross error needs none. */
static detect_real detect_score(detect_real context, detect_real support, detect_real severity) {
  if (severity == 0) return context / (1 + context);
  return 1 + DETECT_MATH(log)(1.001f + severity * detect_min(context, support) +
                              detect_max(severity - 2, 0));
}

/* Takes the network's outputs: a prediction per column, and then the whitened state. */
static void detect_judge(const detect_real* m, detect_real* s, const detect_real* outputs) {
  const long d = (long)m[DETECT_N_COLUMNS], n = (long)m[DETECT_N_STATES];
  detect_real squares = 1e-12f, novel = 0, worst = 0, quiet = 0, graded = 0, gross = 0, longest = 0;
  detect_real credit = 0;
  int present = 0, surprised = 0;
  for (long i = 0; i < n; ++i) squares += outputs[d + i] * outputs[d + i];
  s[DETECT_NOW_NOVEL] = DETECT_MATH(log)(squares);
  if (s[DETECT_BLIND] < DETECT_BRIEF) {
    const detect_real* ranges = m + DETECT_NOVELTY;
    const detect_real held = detect_min(s[DETECT_NOW_NOVEL], ranges[1]);
    detect_follow(s + DETECT_LONG_NOVEL, held, DETECT_LONG, ranges + 2);
    novel = detect_share(s[DETECT_NOW_NOVEL], ranges);
    novel = detect_max(novel, detect_share(s[DETECT_LONG_NOVEL], ranges + 2));
  } else {
    s[DETECT_LONG_NOVEL] += (m[DETECT_NOVELTY + 2] - s[DETECT_LONG_NOVEL]) / DETECT_CALM;
  }
  for (long j = 0; j < d; ++j) {
    DETECT_AT(DETECT_PREDICTED, j) = outputs[j], DETECT_AT(DETECT_BLAME, j) = 0;
    if (DETECT_AT(DETECT_MISSING, j) > 0) continue;
    const detect_real* own_column = m + DETECT_MODEL + j * DETECT_COLUMN;
    const detect_real* ranges = own_column + DETECT_EVIDENCE;
    const detect_real error = DETECT_AT(DETECT_ERROR, j) / (ranges[1] * s[DETECT_THRESHOLD]);
    /* Quiet grows without end, so it counts by its root. */
    const detect_real still =
        DETECT_MATH(sqrt)(detect_max(detect_share(DETECT_AT(DETECT_QUIET, j), ranges + 6), 0));
    detect_real own = detect_share(DETECT_AT(DETECT_BRIEF_ERROR, j), ranges + 2);
    own = detect_max(own, detect_share(DETECT_AT(DETECT_LONG_ERROR, j), ranges + 4));
    DETECT_AT(DETECT_BLAME, j) = own = detect_max(detect_max(own, still), error);
    DETECT_AT(DETECT_DISTURBED, j) = (detect_real)(error > 2 || still > 1);
    worst = detect_max(worst, own), quiet = detect_max(quiet, still * still);
    graded = detect_max(graded, error * own_column[DETECT_GRADED]);
    if (DETECT_AT(DETECT_FAR_ROWS, j) > 1) gross = 30;
    longest = detect_max(longest, DETECT_AT(DETECT_LASTED, j));
    if (own > 1) {
      credit = detect_max(credit, detect_max(own - 1, DETECT_AT(DETECT_LASTED, j) / DETECT_CALM));
    }
    present = 1, surprised |= DETECT_AT(DETECT_SURPRISED, j) != 0;
  }
  const int alarm = present && detect_max(worst, novel) > 1;
  /* A flag is seldom predictable, so it counts only through the state. */
  const detect_real error = detect_min(graded, 4), hush = detect_clip(quiet - 1.75f, 1.25f) + 1.25f;
  const detect_real novelty = DETECT_MATH(exp)(s[DETECT_NOW_NOVEL] - m[DETECT_NOVELTY + 1]);
  s[DETECT_STRANGENESS] =
      gross + (error * error + hush * hush / 8 + 0.1f) *
                  (s[DETECT_AGE] < DETECT_LONG ? detect_min(novelty, 0.3f) : novelty);
  s[DETECT_SEVERITY] = alarm ? detect_max(graded, 1) : 0;
  /* A slight alarm that stands alone is likely to be false, even near a grave one. */
  if (worst <= 1) credit = longest / DETECT_CALM;
  s[DETECT_SUPPORT] = 4 * s[DETECT_STRANGENESS] * detect_min(credit, 1);
  s[DETECT_CONTEXT] += (s[DETECT_STRANGENESS] - s[DETECT_CONTEXT]) / DETECT_LONG;
  s[DETECT_SCORE] = detect_score(s[DETECT_CONTEXT], s[DETECT_SUPPORT], s[DETECT_SEVERITY]);
  s[DETECT_ALARM] = (detect_real)alarm, s[DETECT_AGE] = detect_min(s[DETECT_AGE] + 1, 1e7f);
  /* Empty rows, gross errors and lasting events say nothing of the rate of false alarms. */
  if (present && !surprised && longest < 2 * DETECT_CALM && m[DETECT_RATE] > 0)
    detect_calibrate(m, s);
  for (long j = 0; j < d; ++j) {
    if (DETECT_AT(DETECT_MISSING, j) > 0) continue;
    detect_real* blame = &DETECT_AT(DETECT_BLAME, j);
    /* An alarm of novelty alone involves all columns, and points to those far from their level. */
    const int shared = alarm && worst <= 1;
    if (shared) {
      const detect_real spread = m[DETECT_MODEL + j * DETECT_COLUMN + DETECT_SPREAD];
      const detect_real distance = DETECT_MATH(fabs)(DETECT_AT(DETECT_SEEN, j)) / (3 * spread);
      *blame = detect_max(*blame, detect_min(distance, 1));
    }
    detect_adapt(m, s, j, shared || *blame > 1);
  }
}

#undef DETECT_AT
