"""The scikit-learn checks that cannot hold when rows are time."""


def rows_are_time(estimator):
    reason = "each row's result depends on the rows before it"
    return dict.fromkeys(
        [
            "check_methods_sample_order_invariance",
            "check_methods_subset_invariance",
            "check_sample_weight_equivalence_on_dense_data",
        ],
        reason,
    )
