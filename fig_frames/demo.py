"""``python -m fig_frames.demo``: an offline example of each accessor."""

from typing import Any, cast

from fig_frames.datasets import load_coded_documents, simulate_responses


def main() -> None:
    train, responses = cast("Any", simulate_responses())  # Type checkers cannot see accessors.
    print("A model of simulated students\n>>> responses.fig.validation(train=train)")
    print(responses.fig.validation(train=train))

    models = ["y_pred", "pred_overconfident", "p_true"]
    print(
        f"\nThree models against the base rates\n>>> responses.fig.compare(train, y_pred={models})"
    )
    table = responses.fig.compare(train, y_pred=models)
    comparison_columns = ["model", "diff", "diff_low", "diff_high", "win_rate"]
    print(table[comparison_columns].round(3).to_string(index=False))

    print("\nA small language model's replies to three questions\n>>> results.items.report()")
    report = cast("Any", load_coded_documents().results).items.report()
    report_columns = ["item", "n", "endorse_renorm", "mean_prob", "max_prob_other", "n_off_label"]
    print(report[report_columns].round(3).to_string(index=False))


if __name__ == "__main__":
    main()
