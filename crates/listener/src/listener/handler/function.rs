//! Async functions of up to 12 arguments, as handlers.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use super::{Call, Caller, Erased, Extractor, Handler, Needs, Outcome, States, Unready};
use crate::listener::{Failure, Reply};

struct Function<B, F> {
    begin: Arc<B>,
    future: Pin<Box<Option<F>>>,
}

impl<B, F> Caller for Function<B, F>
where
    B: Fn(&mut Call<'_>) -> Result<F, Unready> + Send + Sync,
    F: Future<Output: Outcome> + Send,
{
    #[inline(always)]
    fn begin(&mut self, call: &mut Call<'_>) -> Result<(), Unready> {
        self.future.set(Some((self.begin)(call)?));
        Ok(())
    }

    #[inline(always)]
    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<Result<Vec<Reply>, Failure>> {
        let outcome = ready!(self.future.as_mut().as_pin_mut().expect("it was begun").poll(cx));
        self.future.set(None);
        Poll::Ready(outcome.into_replies())
    }

    fn abandon(&mut self) {
        self.future.set(None);
    }
}

macro_rules! handlers {
    () => {
        handlers!(@one);
    };
    ($First:ident $($Rest:ident)*) => {
        handlers!(@one $First $($Rest)*);
        handlers!($($Rest)*);
    };
    (@one $($Argument:ident)*) => {
        #[diagnostic::do_not_recommend]
        impl<Callable, Running, $($Argument),*> Handler<($($Argument,)*)> for Callable
        where
            Callable: FnOnce($($Argument),*) -> Running + Clone + Send + Sync + 'static,
            Running: Future<Output: Outcome> + Send + 'static,
            $($Argument: Extractor,)*
        {
            const NEEDS: Needs = Needs { reply: <Running::Output as Outcome>::MAY_REPLY, ..Needs::NOTHING }
                $(.and($Argument::NEEDS))*;

            #[allow(non_snake_case, unused_variables, reason = "each is named after its type")]
            fn erase(self) -> Erased {
                let bind = move |states: &States| {
                    let handler = self.clone();
                    $(let $Argument = $Argument::set_up(states)?;)*
                    let begin = Arc::new(move |call: &mut Call<'_>| {
                        Ok(handler.clone()($($Argument::extract(&$Argument, call)?),*))
                    });
                    let caller = move || -> Box<dyn Caller> {
                        Box::new(Function { begin: begin.clone(), future: Box::pin(None) })
                    };
                    Ok(Box::new(caller) as _)
                };
                let needs = <Self as Handler<($($Argument,)*)>>::NEEDS;
                Erased { needs, bind: Arc::new(bind) }
            }
        }
    };
}

handlers!(A B C D E F G H I J K L);
