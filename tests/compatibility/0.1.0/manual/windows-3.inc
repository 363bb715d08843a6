struct Tally { char tag; int count; };
CLFIT_STRUCT(Tally, tag, count);
