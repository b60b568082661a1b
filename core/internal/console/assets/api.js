// Requests to xflow. The token lasts as long as the tab, and travels only in a header.

export class NeedsToken extends Error {}

export const setToken = (token) => sessionStorage.setItem("token", token);

export const hasToken = () => sessionStorage.getItem("token") !== null;

export async function call(path, { body, patience = 30_000 } = {}) {
  const headers = {};
  if (hasToken()) headers.Authorization = `Bearer ${sessionStorage.getItem("token").replace(/[^!-~]/g, "")}`;
  if (body) headers["Content-Type"] = "application/json";
  const response = await fetch(`api/${path}`, {
    method: body ? "POST" : "GET", headers, body: body && JSON.stringify(body), signal: AbortSignal.timeout(patience),
  }).catch(() => {
    throw new Error("it does not answer");
  });
  if (response.status === 401) throw new NeedsToken("the token is needed");
  if (!response.ok) throw new Error((await response.text()).trim());
  return response.json();
}
