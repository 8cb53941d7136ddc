-- Whether a name is what someone typed, or fits it as a glob in any case.
create macro is_called(name, pattern) as name = pattern or lower(name) glob lower(pattern);
