//! `#[derive(Event)]`.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{DeriveInput, Result, parse_quote};

use crate::options::{Audiences, Marked, Options, literal};
use crate::{fingerprint, prose};

pub(crate) fn expand(input: &DeriveInput) -> Result<TokenStream> {
    let options = Options::parse(input)?;
    let (name, fingerprint) = (&options.name, fingerprint::expression(input)?);
    let details = details(input, &options);
    let delivery = match options.batched {
        true => quote!(::tickwright::Batched),
        false => quote!(::tickwright::Ordered),
    };
    let target = options.target.as_ref().map(|Marked { field, ty }| {
        let convert = quote_spanned!(ty.span()=> ::core::convert::From::from);
        quote! {
            #[inline]
            fn target(&self) -> ::core::option::Option<::tickwright::ObjectId> {
                #convert(self.#field)
            }
        }
    });
    let declaration = input.generics.params.is_empty().then(|| {
        let ident = &input.ident;
        quote! {
            const DECLARATION: &'static ::tickwright::Declaration = {
                static DECLARATION: ::tickwright::Declaration = ::tickwright::Declaration::describe::<#ident>();
                &DECLARATION
            };
        }
    });
    let event = implement(
        input,
        quote!(::tickwright::Event),
        quote! {
            const NAME: &'static str = ::tickwright::__private::derive::checked(#name);
            const FINGERPRINT: u64 = #fingerprint;
            const DETAILS: ::tickwright::__private::derive::Details<Self> = #details;
            #declaration
            type Delivery = #delivery;
            #target
        },
    );
    let wire = (options.codec).then(|| {
        let traits = [
            quote!(::tickwright::Wire),
            quote!(::tickwright::__private::derive::Derived),
        ];
        TokenStream::from_iter(traits.map(|name| implement(input, name, quote!())))
    });
    let request = options.reply.as_ref().map(|reply| {
        let reply_name = format!("{}.reply", literal(name).unwrap_or_default());
        let codec = |of: TokenStream| {
            optional(options.codec.then(|| quote_spanned!(reply.span()=> ::tickwright::__private::derive::Codec::of::<::tickwright::#of<Self>>())))
        };
        let (answer, outcome) = (codec(quote!(Answer)), codec(quote!(Reply)));
        let copy = cloner(quote!(#reply), reply.span(), options.codec);
        let items = quote! {
            const REPLY_DETAILS: ::tickwright::__private::derive::ReplyDetails<#reply> =
                ::tickwright::__private::derive::ReplyDetails { copy: #copy, answer: #answer, reply: #outcome };
            type Reply = #reply;
            const REPLY_NAME: &'static str = #reply_name;
        };
        implement(input, quote!(::tickwright::Request), items)
    });
    let family =
        (options.member.as_ref()).map(|_| implement(input, quote!(::tickwright::Family), quote!()));
    let grants = grants(input, &options.audiences);
    Ok(quote!(#event #wire #family #request #grants))
}

pub(crate) fn implement(input: &DeriveInput, name: TokenStream, items: TokenStream) -> TokenStream {
    let (ident, (generics, arguments, bounds)) = (&input.ident, input.generics.split_for_impl());
    quote! {
        #[automatically_derived]
        impl #generics #name for #ident #arguments #bounds { #items }
    }
}

/// The audiences for the compiler. `details` gives the same list to the catalogue.
fn grants(input: &DeriveInput, audiences: &Audiences) -> TokenStream {
    let granted_to = quote!(::tickwright::__private::derive::GrantedTo);
    if let Audiences::Only(audiences) = audiences {
        let grant = |audience| implement(input, quote!(#granted_to<#audience>), quote!());
        return audiences.iter().map(grant).collect();
    }
    let (ident, (_, arguments, bounds)) = (&input.ident, input.generics.split_for_impl());
    let mut generics = input.generics.clone();
    (generics.params).push(parse_quote!(AnyAudience: ::tickwright::Audience));
    let (generics, ..) = generics.split_for_impl();
    quote! {
        #[automatically_derived]
        impl #generics #granted_to<AnyAudience> for #ident #arguments #bounds {}
    }
}

fn details(input: &DeriveInput, options: &Options) -> TokenStream {
    let (description, fields) = (prose::description(&input.attrs), prose::fields(&input.data));
    let audiences = match &options.audiences {
        Audiences::All => optional(None),
        Audiences::Only(audiences) => optional(Some(
            quote!(&[#(<#audiences as ::tickwright::Audience>::NAME),*]),
        )),
    };
    let span = input.ident.span();
    let opcode = optional(options.opcode.map(|number| quote!(#number)));
    let needs_clone = options.bridged || options.codec || options.reply.is_some();
    let (copy, is_copy) = (
        cloner(quote!(Self), span, needs_clone),
        probe(quote!(Self), quote!(COPY)),
    );
    let request = (options.reply.as_ref())
        .map(|_| quote!(::tickwright::__private::derive::RequestParts::of::<Self>));
    let codec = (options.codec)
        .then(|| quote_spanned!(span=> ::tickwright::__private::derive::Codec::of::<Self>()));
    let member = options.member.as_ref().map(|Marked { field, ty }| {
        let (name, read) = (
            prose::name_of(field),
            quote_spanned!(ty.span()=> &event.#field),
        );
        quote_spanned!(ty.span()=> (#name, |event: &Self| #read))
    });
    let reply = (options.reply.as_ref().map(prose::as_written)).map(|ty| quote!(#ty));
    let [request, codec, member, reply] = [request, codec, member, reply].map(optional);
    let (is_bridged, is_brokered) = (options.bridged, options.brokered);
    let is_internal = options.internal;
    let opaque = quote!(::tickwright::__private::derive::Anatomy::OPAQUE);
    let untargeted = quote!(::tickwright::__private::derive::Anatomy::UNTARGETED);
    let anatomy = options
        .target
        .as_ref()
        .map_or(untargeted, |Marked { field, ty }| {
            let is_object = probe(quote!(#ty), quote!(IS_OBJECT));
            // The call is sound, since the field at that offset is an `ObjectId`. The closure proves that the
            // field has the type that was written, which another macro could have changed.
            quote! {
                match #is_object {
                    true => {
                        let _: fn(&Self) -> #ty = |event| event.#field;
                        let offset = ::core::mem::offset_of!(Self, #field);
                        unsafe { ::tickwright::__private::derive::Anatomy::with_target(offset) }
                    }
                    false => #opaque,
                }
            }
        });
    quote! {
        ::tickwright::__private::derive::Details {
            description: #description,
            fields: &[#(#fields),*],
            audiences: #audiences,
            opcode: #opcode,
            is_bridged: #is_bridged,
            is_brokered: #is_brokered,
            is_internal: #is_internal,
            anatomy: #anatomy,
            copy: #copy,
            is_copy: #is_copy,
            request: #request,
            codec: #codec,
            member: #member,
            reply: #reply,
            ..::tickwright::__private::derive::Details::NONE
        }
    }
}

/// The type's `clone`, if it has one or must.
fn cloner(ty: TokenStream, span: proc_macro2::Span, is_required: bool) -> TokenStream {
    match is_required {
        true => optional(Some(
            quote_spanned!(span=> <#ty as ::core::clone::Clone>::clone),
        )),
        false => probe(ty, quote!(CLONE)),
    }
}

fn probe(ty: TokenStream, constant: TokenStream) -> TokenStream {
    quote!({
        #[allow(unused_imports)]
        use ::tickwright::__private::derive::Otherwise as _;
        ::tickwright::__private::derive::Probe::<#ty>::#constant
    })
}

fn optional(value: Option<TokenStream>) -> TokenStream {
    match value {
        Some(value) => quote!(::core::option::Option::Some(#value)),
        None => quote!(::core::option::Option::None),
    }
}
