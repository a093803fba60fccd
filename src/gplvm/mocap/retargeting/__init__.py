"""Moving a clip from its source skeleton to a target skeleton."""
