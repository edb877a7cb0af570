"""What the activity and place-category models share: visits, the evidence about them, and the learners."""
