-- A value with its sign set so that more is better, for rates and times alike.
create macro lake.score(value, higher_is_better) as if(higher_is_better, value, -value);
