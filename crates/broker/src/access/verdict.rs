//! Serving the allowed part of a request, and answering for the rest.

/// What becomes of a request whose reply is an `R`.
pub(crate) enum Verdict<R> {
    Allowed,
    /// No handler sees it.
    Refused(R),
    /// The handler serves what is left of it, and its reply is then put right.
    Amended(Box<dyn FnOnce(&mut R) + Send>),
}

impl<R: Default> Verdict<R> {
    pub(super) fn amended(amend: impl FnOnce(&mut R) + Send + 'static) -> Verdict<R> {
        Verdict::Amended(Box::new(amend))
    }

    /// Takes the items that `refuse` has an answer for out of a request, and puts those answers in
    /// the reply's `list`. If no item is left the handler is spared: to it, none may mean all.
    pub(super) fn each<T, A: Send + 'static>(
        items: &mut Vec<T>,
        refuse: impl FnMut(&T) -> Option<A>,
        (place, list): (Place, fn(&mut R) -> &mut Vec<A>),
    ) -> Verdict<R>
    where
        R: 'static,
    {
        let refused = Withheld::take(items, refuse);
        if refused.is_empty() {
            return Verdict::Allowed;
        }
        let amend = move |response: &mut R| refused.put(place, list(response));
        if items.is_empty() {
            let mut response = R::default();
            amend(&mut response);
            return Verdict::Refused(response);
        }
        Verdict::amended(amend)
    }

    /// Also takes out of the handler's reply what the caller may not see.
    pub(super) fn and(self, hide: impl FnOnce(&mut R) + Send + 'static) -> Verdict<R>
    where
        R: 'static,
    {
        match self {
            Verdict::Allowed => Verdict::amended(hide),
            Verdict::Refused(response) => Verdict::Refused(response),
            Verdict::Amended(amend) => Verdict::amended(|response| {
                hide(response);
                amend(response);
            }),
        }
    }
}

/// Where Kafka's reply has its refusals.
#[derive(Clone, Copy, Debug)]
pub(super) enum Place {
    First,
    AsAsked,
    Last,
}

/// The answers for the items that were taken out of a list, each with its place in that list.
pub(super) struct Withheld<A>(Vec<(usize, A)>);

impl<A> Withheld<A> {
    pub(super) fn take<T>(
        items: &mut Vec<T>,
        mut refuse: impl FnMut(&T) -> Option<A>,
    ) -> Withheld<A> {
        let (mut answers, mut at) = (Vec::new(), 0);
        items.retain(|item| {
            let before = answers.len();
            answers.extend(refuse(item).map(|answer| (at, answer)));
            at += 1;
            answers.len() == before
        });
        Withheld(answers)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn put(self, place: Place, list: &mut Vec<A>) {
        let mut served = std::mem::take(list).into_iter();
        for (at, answer) in self.0 {
            let before = match place {
                Place::First => 0,
                Place::AsAsked => at.saturating_sub(list.len()),
                Place::Last => usize::MAX,
            };
            list.extend(served.by_ref().take(before));
            list.push(answer);
        }
        list.extend(served);
    }
}
