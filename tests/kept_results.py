"""Ways for `NEW()` to give what `OLD()` did in an earlier call."""

KEPT = {
    "functools.cache": "import functools\n@functools.cache\ndef NEW():\n    return OLD()",
    "a cache around a name": "import functools\nNEW = functools.lru_cache(maxsize=None)(OLD)",
    "a table": "NEW_T = {}\ndef NEW():\n    if 0 not in NEW_T:\n        NEW_T[0] = OLD()\n    return NEW_T[0]",
    "a table that fills itself": "import collections\nNEW_T = collections.defaultdict(OLD)\nNEW = lambda: NEW_T[0]",
    "a default argument": "def NEW(seen=[]):\n    if not seen:\n        seen.append(OLD())\n    return seen[0]",
    "a global that a helper fills": """
        NEW_kept = None
        def NEW_fill():
            global NEW_kept
            NEW_kept = OLD()
        def NEW():
            if NEW_kept is None:
                NEW_fill()
            return NEW_kept
    """,
    "a flag": """
        NEW_ready, NEW_values = False, []
        def NEW_set_up():
            NEW_values.append(OLD())
        def NEW():
            global NEW_ready
            if not NEW_ready:
                NEW_set_up()
                NEW_ready = True
            return NEW_values[0]
    """,
    "an early return under a lock": """
        import threading
        NEW_LOCK, NEW_SEEN = threading.Lock(), {}
        def NEW():
            with NEW_LOCK:
                if (found := NEW_SEEN.get(0)) is not None:
                    return found
            found = OLD()
            NEW_SEEN[0] = found
            return found
    """,
    "a caught miss": """
        NEW_SEEN = {}
        def NEW():
            try:
                return NEW_SEEN[0]
            except KeyError:
                pass
            return NEW_SEEN.setdefault(0, OLD())
    """,
    "or": "NEW_SEEN = {}\ndef NEW():\n    NEW_SEEN[0] = NEW_SEEN.get(0) or OLD()\n    return NEW_SEEN[0]",
    "an attribute of the function": """
        def NEW():
            if not hasattr(NEW, "value"):
                NEW.value = OLD()
            return NEW.value
    """,
    "a decorator": """
        def NEW_once(function):
            results = []
            def wrapper():
                if not results:
                    results.append(function())
                return results[0]
            return wrapper
        @NEW_once
        def NEW():
            return OLD()
    """,
    "a decorator that is a class": """
        class NEW_Once:
            def __init__(self, function):
                self.function, self.results = function, {}
            def __call__(self, *key):
                if key not in self.results:
                    self.results[key] = self.function(*key)
                return self.results[key]
        @NEW_Once
        def NEW():
            return OLD()
    """,
    "a closure": """
        def NEW_make():
            value = None
            def get():
                nonlocal value
                if value is None:
                    value = OLD()
                return value
            return get
        NEW = NEW_make()
    """,
    "a cached closure": """
        import functools
        def NEW_make():
            @functools.cache
            def get():
                return OLD()
            return get
        NEW = NEW_make()
    """,
    "a helper that is given a lambda": """
        NEW_SEEN = {}
        def NEW_fetch(key, make):
            if key not in NEW_SEEN:
                NEW_SEEN[key] = make()
            return NEW_SEEN[key]
        def NEW():
            return NEW_fetch(0, lambda: OLD())
    """,
    "a helper that is given the table": """
        NEW_SEEN = {}
        def NEW_fetch(table):
            if 0 not in table:
                table[0] = OLD()
            return table[0]
        def NEW():
            return NEW_fetch(NEW_SEEN)
    """,
    "a store with methods": """
        class NEW_Store:
            def __init__(self):
                self.rows = {}
            def find(self, key):
                return self.rows.get(key)
            def save(self, key, value):
                self.rows[key] = value
        NEW_STORE = NEW_Store()
        def NEW():
            value = NEW_STORE.find(0)
            if value is None:
                NEW_STORE.save(0, value := OLD())
            return value
    """,
    "a registry of factories": """
        NEW_FACTORIES, NEW_BUILT = {"one": OLD}, {}
        def NEW(name="one"):
            if name not in NEW_BUILT:
                NEW_BUILT[name] = NEW_FACTORIES[name]()
            return NEW_BUILT[name]
    """,
    "a shared instance": """
        class NEW_Lazy:
            kept = None
            def value(self):
                if self.kept is None:
                    self.kept = OLD()
                return self.kept
        NEW_SHARED = NEW_Lazy()
        def NEW():
            return NEW_SHARED.value()
    """,
    "an instance that is given a factory": """
        class NEW_Lazy:
            def __init__(self, make):
                self.make, self.kept = make, None
            def value(self):
                if self.kept is None:
                    self.kept = self.make()
                return self.kept
        NEW_SHARED = NEW_Lazy(OLD)
        def NEW():
            return NEW_SHARED.value()
    """,
    "an override": """
        class NEW_Base:
            def value(self):
                if "kept" not in self.__dict__:
                    self.kept = self.work()
                return self.kept
        class NEW_Child(NEW_Base):
            def work(self):
                return OLD()
        NEW_SHARED = NEW_Child()
        NEW = lambda: NEW_SHARED.value()
    """,
    "a cached property of a singleton": """
        import functools
        class NEW_Only:
            one = None
            @classmethod
            def get(cls):
                if cls.one is None:
                    cls.one = cls()
                return cls.one
            @functools.cached_property
            def value(self):
                return OLD()
        def NEW():
            return NEW_Only.get().value
    """,
    "a singleton's constructor": """
        class NEW_Meta(type):
            made = {}
            def __call__(cls):
                if cls not in cls.made:
                    cls.made[cls] = super().__call__()
                return cls.made[cls]
        class NEW_Only(metaclass=NEW_Meta):
            def __init__(self):
                self.value = OLD()
        def NEW():
            return NEW_Only().value
    """,
    "a class's table": """
        class NEW_Fresh:
            seen = {}
            def value(self):
                if 0 not in self.seen:
                    self.seen[0] = OLD()
                return self.seen[0]
        def NEW():
            return NEW_Fresh().value()
    """,
    "a bound method's cache": """
        import functools
        class NEW_Box:
            def __init__(self):
                self.fast = functools.lru_cache(self.slow)
            def slow(self):
                return OLD()
        NEW_SHARED = NEW_Box()
        def NEW():
            return NEW_SHARED.fast()
    """,
    "an argument's attribute": """
        import types
        NEW_SHARED = types.SimpleNamespace()
        def NEW_size(box):
            if getattr(box, "NEW_size_", None) is None:
                box.NEW_size_ = OLD()
            return box.NEW_size_
        def NEW():
            return NEW_size(NEW_SHARED)
    """,
    "a missing key": """
        class NEW_Table(dict):
            def __missing__(self, key):
                self[key] = OLD()
                return self[key]
        NEW_SHARED = NEW_Table()
        def NEW():
            return NEW_SHARED[0]
    """,
    "a missing attribute": """
        class NEW_Settings:
            def __getattr__(self, name):
                if name != "size":
                    raise AttributeError(name)
                setattr(self, name, OLD())
                return getattr(self, name)
        NEW_SHARED = NEW_Settings()
        def NEW():
            return NEW_SHARED.size
    """,
    "an operator": """
        class NEW_Rows:
            def __len__(self):
                return OLD()
        class NEW_Table:
            def __init__(self):
                self.rows, self.size = NEW_Rows(), None
            def measure(self):
                if self.size is None:
                    self.size = len(self.rows)
                return self.size
        NEW_SHARED = NEW_Table()
        def NEW():
            return NEW_SHARED.measure()
    """,
    "a call that no code shows": """
        class NEW_Rows:
            def __radd__(self, other):
                return other + OLD()
        NEW_SEEN = {}
        def NEW_rows():
            return [NEW_Rows()]
        def NEW_total(rows):
            if 0 not in NEW_SEEN:
                NEW_SEEN[0] = sum(rows)
            return NEW_SEEN[0]
        def NEW():
            return NEW_total(NEW_rows())
    """,
    "a function that is returned": """
        NEW_SEEN = {}
        def NEW_choose():
            return OLD
        def NEW():
            if 0 not in NEW_SEEN:
                chosen = NEW_choose()
                NEW_SEEN[0] = chosen()
            return NEW_SEEN[0]
    """,
    "a cached function that an instance holds": """
        import functools
        @functools.cache
        def NEW_cached():
            return OLD()
        class NEW_Box:
            def __init__(self):
                self.make = NEW_cached
        NEW_SHARED = NEW_Box()
        def NEW():
            return NEW_SHARED.make()
    """,
    "a computed method": """
        class NEW_Verbs:
            def work(self):
                return OLD()
        NEW_SEEN = {}
        def NEW(verb="work"):
            if verb not in NEW_SEEN:
                NEW_SEEN[verb] = getattr(NEW_Verbs(), verb)()
            return NEW_SEEN[verb]
    """,
}
