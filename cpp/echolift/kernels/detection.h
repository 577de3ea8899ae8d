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
  DETECT_GRADED, /* 0 for a column that mostly has one value, such as a flag */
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
  DETECT_CONTEXT,   /* the leaky mean of the strangeness */
  DETECT_THRESHOLD, /* for the error of one row, as a factor on its limit */
  DETECT_DISTURBED, /* whether a reading was far off, or a sensor is stuck */
  DETECT_AGE,
  DETECT_TICK,
  DETECT_OFFSET, /* of the season's phase from the tick */
  DETECT_LASTED, /* about the rows that the present event has had */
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
  DETECT_SLOPE,
  DETECT_ACTIVITY,
  DETECT_PREDICTED,
  DETECT_LATEST, /* the reading, in the column's scale */
  DETECT_LEFT,   /* of it after the season and the level */
  DETECT_RECENT, /* the mean of that */
  DETECT_DOUBT,  /* of the prediction, after readings that were replaced */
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

static void detect_start(const detect_real* m, detect_real* s) {
  const long d = (long)m[DETECT_N_COLUMNS], period = (long)m[DETECT_PERIOD];
  for (long i = 0; i < DETECT_STATE + DETECT_ROWS * d + period; ++i) s[i] = 0;
  s[DETECT_THRESHOLD] = 1, s[DETECT_BLIND] = DETECT_SETTLING;
  s[DETECT_LONG_NOVEL] = m[DETECT_NOVELTY + 2], s[DETECT_TICK] = m[DETECT_FIRST_PHASE];
  for (long j = 0; j < d; ++j) {
    const detect_real* own = m + DETECT_MODEL + j * DETECT_COLUMN;
    DETECT_AT(DETECT_LEVEL, j) = own[DETECT_FIRST_LEVEL];
    DETECT_AT(DETECT_BRIEF_ERROR, j) = own[DETECT_EVIDENCE + 2];
    DETECT_AT(DETECT_LONG_ERROR, j) = own[DETECT_EVIDENCE + 4];
    DETECT_AT(DETECT_ACTIVITY, j) = DETECT_MATH(exp)(-own[DETECT_EVIDENCE + 6]);
    DETECT_AT(DETECT_DOUBT, j) = 1e6f;
  }
}

/* A reading in its column's scale. NaN stays NaN. */
static detect_real detect_scaled(const detect_real* own, detect_real reading) {
  const detect_real x = (reading - own[DETECT_CENTRE]) / own[DETECT_SCALE];
  return x == x ? detect_clip(x, 1e9f) : x;
}

/* Returns the phase at which the season has best matched the last few cycles. So a stream may
   begin anywhere in the season, and may lose rows. A gross fault does not move it. */
static long detect_phase(const detect_real* m, detect_real* s, const detect_real* readings) {
  const long d = (long)m[DETECT_N_COLUMNS], period = (long)m[DETECT_PERIOD];
  const long tick = (long)s[DETECT_TICK];
  detect_real* costs = s + DETECT_STATE + DETECT_ROWS * d;
  long best = (long)s[DETECT_OFFSET];
  s[DETECT_TICK] = (detect_real)((tick + 1) % period);
  if (period > 1 && (s[DETECT_DISTURBED] == 0 || s[DETECT_AGE] < period)) {
    const detect_real kept = 1 - 1 / (detect_real)(4 * period + DETECT_LONG);
    for (long j = 0; j < d; ++j) {
      const detect_real* season = m + DETECT_MODEL + d * DETECT_COLUMN + j * period;
      const detect_real x = detect_scaled(m + DETECT_MODEL + j * DETECT_COLUMN, readings[j]) -
                            DETECT_AT(DETECT_LEVEL, j);
      if (!(DETECT_MATH(fabs)(x) < DETECT_FAR)) continue;
      for (long k = 0; k < period - tick; ++k) {
        costs[k] += (x - season[k + tick]) * (x - season[k + tick]);
      }
      for (long k = period - tick; k < period; ++k) {
        costs[k] += (x - season[k + tick - period]) * (x - season[k + tick - period]);
      }
    }
    detect_real least = costs[best] * kept;
    for (long k = 0; k < period; ++k) {
      costs[k] *= kept;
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
  int replaced = 0;
  for (long j = 0; j < d; ++j) {
    const detect_real *own = m + DETECT_MODEL + j * DETECT_COLUMN, *ranges = own + DETECT_EVIDENCE;
    const detect_real x = detect_scaled(own, readings[j]);
    const detect_real predicted = DETECT_AT(DETECT_PREDICTED, j);
    const detect_real left =
        x - DETECT_AT(DETECT_LEVEL, j) - m[DETECT_MODEL + d * DETECT_COLUMN + j * period + phase];
    const detect_real size = DETECT_MATH(fabs)(left);
    detect_real error = 0, seen = detect_clip(predicted, 1);
    int taken = 0;
    if (x == x) {
      /* The inverse of sinh leaves usual values as they are, and tames the others. */
      const detect_real tamed = DETECT_MATH(log)(size + DETECT_MATH(sqrt)(size * size + 1));
      const detect_real value = left < 0 ? -tamed : tamed;
      const detect_real change = DETECT_MATH(fabs)(x - DETECT_AT(DETECT_LATEST, j));
      const detect_real miss = DETECT_MATH(fabs)(value - predicted);
      const int far = size >= DETECT_FAR;
      DETECT_AT(DETECT_FAR_ROWS, j) = far ? detect_min(DETECT_AT(DETECT_FAR_ROWS, j) + 1, 2) : 0;
      error = far ? miss : miss / DETECT_MATH(sqrt)(1 + DETECT_AT(DETECT_DOUBT, j));
      /* A lone spike is kept from the network, which would echo it. */
      const int surprised = error > 2 * ranges[1];
      taken = !far && (!surprised || DETECT_AT(DETECT_SURPRISED, j) != 0);
      if (taken) seen = value;
      DETECT_AT(DETECT_SURPRISED, j) = (detect_real)surprised;
      const detect_real held = detect_min(error, ranges[1]);
      detect_follow(&DETECT_AT(DETECT_BRIEF_ERROR, j), held, DETECT_BRIEF, ranges + 2);
      detect_follow(&DETECT_AT(DETECT_LONG_ERROR, j), held, DETECT_LONG, ranges + 4);
      DETECT_AT(DETECT_ACTIVITY, j) +=
          (detect_min(detect_min(miss, change), ranges[1]) - DETECT_AT(DETECT_ACTIVITY, j)) /
          DETECT_CALM;
      DETECT_AT(DETECT_QUIET, j) = -DETECT_MATH(log)(DETECT_AT(DETECT_ACTIVITY, j) + 1e-12f);
      if (DETECT_MATH(fabs)(left - DETECT_AT(DETECT_RECENT, j)) < DETECT_FAR) {
        DETECT_AT(DETECT_RECENT, j) += (left - DETECT_AT(DETECT_RECENT, j)) / DETECT_LONG;
      } else if (change < DETECT_FAR) {
        DETECT_AT(DETECT_RECENT, j) = left;
      }
      DETECT_AT(DETECT_LATEST, j) = x;
    }
    DETECT_AT(DETECT_ERROR, j) = error, DETECT_AT(DETECT_SEEN, j) = seen;
    DETECT_AT(DETECT_LEFT, j) = taken ? left : 0;
    DETECT_AT(DETECT_DOUBT, j) =
        taken ? DETECT_AT(DETECT_DOUBT, j) / 4 : detect_min(DETECT_AT(DETECT_DOUBT, j) + 1, 1e6f);
    replaced |= !(size < DETECT_FAR);
  }
  s[DETECT_BLIND] = detect_min(detect_max(s[DETECT_BLIND] + (replaced ? 2 : -1), 0),
                               detect_max(s[DETECT_BLIND], DETECT_SETTLING));
}

/* The level follows with a slope, so that a steady drift leaves no error. During an event it moves
   by at most a usual error in DETECT_DRIFT rows. Once an event has lasted, it jumps to where the
   readings are, unless a sensor is `stuck`. */
static void detect_adapt(const detect_real* m, detect_real* s, int stuck) {
  const long d = (long)m[DETECT_N_COLUMNS], period = (long)m[DETECT_PERIOD];
  s[DETECT_LASTED] = detect_max(s[DETECT_LASTED] + (s[DETECT_ALARM] != 0 ? 2 : -1), 0);
  if (stuck) s[DETECT_LASTED] = DETECT_LONG;
  const int accepts = s[DETECT_LASTED] >= 2 * DETECT_LASTING;
  for (long j = 0; j < d; ++j) {
    const detect_real* own = m + DETECT_MODEL + j * DETECT_COLUMN;
    detect_real *level = &DETECT_AT(DETECT_LEVEL, j), *slope = &DETECT_AT(DETECT_SLOPE, j);
    const detect_real left = DETECT_AT(DETECT_LEFT, j);
    if (accepts) {
      *level += DETECT_AT(DETECT_RECENT, j);
      DETECT_AT(DETECT_RECENT, j) = *slope = 0, DETECT_AT(DETECT_DOUBT, j) = 1e6f;
      DETECT_AT(DETECT_BRIEF_ERROR, j) = own[DETECT_EVIDENCE + 2];
      DETECT_AT(DETECT_LONG_ERROR, j) = own[DETECT_EVIDENCE + 4];
    } else if (s[DETECT_AGE] < DETECT_SETTLING && *level >= own[DETECT_LEVELS] &&
               *level <= own[DETECT_LEVELS + 1]) {
      /* A new stream may be at any level that training had. */
      *level = detect_max(*level + left / (s[DETECT_AGE] + 2), own[DETECT_LEVELS]);
      *level = detect_min(*level, own[DETECT_LEVELS + 1]);
    } else if (s[DETECT_ALARM] == 0) {
      *slope += left / (4.f * DETECT_DRIFT * DETECT_DRIFT);
      *level += left / DETECT_DRIFT + *slope;
    } else {
      const detect_real usual = s[DETECT_DISTURBED] != 0 ? 0 : own[DETECT_EVIDENCE + 2];
      *slope *= 1 - 1.f / DETECT_LASTING;
      *level += detect_clip(left, usual) / DETECT_DRIFT + *slope;
    }
  }
  s[DETECT_AGE] = detect_min(s[DETECT_AGE] + 1, 1e7f);
  if (!accepts) return;
  s[DETECT_LASTED] = 0, s[DETECT_BLIND] = DETECT_SETTLING;
  s[DETECT_LONG_NOVEL] = m[DETECT_NOVELTY + 2], s[DETECT_AGE] = 0;
  for (long k = 0; k < period; ++k) s[DETECT_STATE + DETECT_ROWS * d + k] = 0;
}

/* A row's score is above 1 for an alarm, and on each side of 1 it rises with its context. */
static detect_real detect_score(detect_real context, detect_real severity) {
  return severity > 0 ? 1 + DETECT_MATH(log)(1.001f + context * severity) : context / (1 + context);
}

/* Takes the network's outputs: a prediction per column, and then the whitened state. */
static void detect_judge(const detect_real* m, detect_real* s, const detect_real* outputs) {
  const long d = (long)m[DETECT_N_COLUMNS], n = (long)m[DETECT_N_STATES];
  detect_real squares = 1e-12f, sudden = 0, lasting = 0, quiet = 0, graded = 0, gross = 0;
  for (long i = 0; i < n; ++i) squares += outputs[d + i] * outputs[d + i];
  s[DETECT_NOW_NOVEL] = DETECT_MATH(log)(squares);
  if (s[DETECT_BLIND] < DETECT_BRIEF) {
    const detect_real* ranges = m + DETECT_NOVELTY;
    const detect_real held = detect_min(s[DETECT_NOW_NOVEL], ranges[1]);
    detect_follow(s + DETECT_LONG_NOVEL, held, DETECT_LONG, ranges + 2);
    lasting = detect_share(s[DETECT_NOW_NOVEL], ranges);
    lasting = detect_max(lasting, detect_share(s[DETECT_LONG_NOVEL], ranges + 2));
  }
  for (long j = 0; j < d; ++j) {
    const detect_real* own_column = m + DETECT_MODEL + j * DETECT_COLUMN;
    const detect_real* ranges = own_column + DETECT_EVIDENCE;
    const detect_real error = DETECT_AT(DETECT_ERROR, j) / (ranges[1] * s[DETECT_THRESHOLD]);
    /* Quiet grows without end, so it counts by its root. */
    const detect_real still =
        DETECT_MATH(sqrt)(detect_max(detect_share(DETECT_AT(DETECT_QUIET, j), ranges + 6), 0));
    detect_real own = detect_share(DETECT_AT(DETECT_BRIEF_ERROR, j), ranges + 2);
    own = detect_max(own, detect_share(DETECT_AT(DETECT_LONG_ERROR, j), ranges + 4));
    own = detect_max(own, still);
    sudden = detect_max(sudden, error), lasting = detect_max(lasting, own);
    quiet = detect_max(quiet, still * still);
    graded = detect_max(graded, error * own_column[DETECT_GRADED]);
    if (DETECT_AT(DETECT_FAR_ROWS, j) > 1 && error > 0) gross = 30;
    DETECT_AT(DETECT_BLAME, j) = detect_max(error, own);
    DETECT_AT(DETECT_PREDICTED, j) = outputs[j];
  }
  const int alarm = detect_max(sudden, lasting) > 1;
  /* A flag is seldom predictable, so it counts only through the state. */
  const detect_real error = detect_min(graded, 4), hush = detect_clip(quiet - 1.75f, 1.25f) + 1.25f;
  const detect_real novelty = DETECT_MATH(exp)(s[DETECT_NOW_NOVEL] - m[DETECT_NOVELTY + 1]);
  s[DETECT_STRANGENESS] =
      gross + (error * error + hush * hush / 8 + 0.1f) *
                  (s[DETECT_AGE] < DETECT_LONG ? detect_min(novelty, 0.3f) : novelty);
  s[DETECT_SEVERITY] = alarm ? detect_max(graded, 1) : 0;
  s[DETECT_CONTEXT] += (s[DETECT_STRANGENESS] - s[DETECT_CONTEXT]) / DETECT_LONG;
  s[DETECT_SCORE] = detect_score(s[DETECT_CONTEXT], s[DETECT_SEVERITY]);
  /* The threshold rises with each false alarm and sinks with each row, at rates that balance when
     the share of alarms is the one asked for. Rows of a lasting event say nothing of that. */
  if (s[DETECT_LASTED] < 2 * DETECT_CALM && sudden < 4 && m[DETECT_RATE] > 0) {
    s[DETECT_ALARMS] += alarm + m[DETECT_RATE];
    const detect_real step = 1 / (2 * m[DETECT_KNOWN_ALARMS] + s[DETECT_ALARMS] + 8);
    s[DETECT_THRESHOLD] *= DETECT_MATH(exp)(detect_max(step, 0.01f) * (alarm - m[DETECT_RATE]));
  }
  s[DETECT_ALARM] = (detect_real)alarm;
  s[DETECT_DISTURBED] = (detect_real)(detect_max(sudden / 2, quiet) > 1);
  detect_adapt(m, s, quiet > 1);
}

#undef DETECT_AT
