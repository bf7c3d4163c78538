"""From the grader's results and the instructor's marks to the gradebook."""
