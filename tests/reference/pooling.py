import numpy as np


def pooled(expansion_states, pooling):
    """Reduce one sequence's states, of shape (n_steps, n_features), to a row."""
    mean, last = expansion_states.mean(axis=0, dtype=np.float64), expansion_states[-1]
    return {"mean": mean, "last": last, "combined": np.r_[mean, last]}[pooling]


def bank_states(bank, U):
    """Each member runs every phase of its dilation as a series of its own."""
    W, out = bank.weights_.toarray().astype(float), np.empty((len(U), bank.n_features_out_))
    members = zip(bank.dilations_, bank.leak_rates_, bank.differenced_, strict=True)
    owners = np.repeat(np.arange(len(bank.sizes_)), bank.sizes_)
    for member, (d, leak, differenced) in enumerate(members):
        own = np.flatnonzero(owners == member)
        for phase in range(min(d, len(U))):
            x, series = np.zeros(len(own)), U[phase::d]
            series = np.diff(series, axis=0, prepend=series[:1]) if differenced else series
            for i, u in enumerate(series):
                drive = W[np.ix_(own, own)] @ x + bank.input_weights_[own] @ u + bank.bias_[own]
                x = (1 - leak) * x + leak * np.tanh(drive)
                out[phase + i * d, own] = x
    return out


def shares(states, thresholds):
    p = (states[:, :, None] > thresholds).mean(axis=0).ravel()
    return np.sqrt(p) - np.sqrt(1 - p)
