"""From the frames of one reply to a `Turn`, for the exchange, `doctor` and `judge_reply` alike."""
