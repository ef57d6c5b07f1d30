"""What people do to a form: click it twice, reload it, leave it open in another tab."""

from playwright.sync_api import expect


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def submit(page, name):
    with page.expect_navigation():
        button(page, name).click()


def submit_twice(page, name):
    """The server gets the form twice, and the browser shows the second answer.

    The first goes by `fetch`, as the timing of two real clicks decides whether it goes at all.
    """
    button(page, name).evaluate(
        """button => fetch(button.form.getAttribute("action") ?? location.href, {
            method: "POST",
            body: new URLSearchParams(new FormData(button.form, button)),
            redirect: "manual",
        }).then(() => {})"""
    )
    submit(page, name)


def tab(page, path):
    """Another tab of the same browser, which agrees to every question."""
    opened = page.context.new_page()
    opened.on("dialog", lambda dialog: dialog.accept())
    opened.goto(path)
    return opened


def fill(page, **by_label):
    for label, value in by_label.items():
        page.get_by_label(label.replace("_", " "), exact=True).first.fill(value)


def says(page, news):
    expect(page.locator(".notice[role]")).to_contain_text(news)


def is_held_back(page, name):
    """Whether the browser itself refuses the form as it is filled in."""
    return not button(page, name).evaluate("button => button.form.checkValidity()")


def question_of(page, name):
    """Clicks, and answers no."""
    asked = []
    page.once("dialog", lambda dialog: (asked.append(dialog.message), dialog.dismiss()))
    button(page, name).click()
    return asked[0]
